// The shim's way to one executor, and the copies between host memory and it.
#pragma once
#include "ranges.h"
#include "rows.h"
#include "senders.h"

typedef struct Download Download;

typedef struct {
  Caller caller;
  DeviceFacts facts;
  pthread_mutex_t uploading;  // keeps uploads' bytes in the order of their calls
  pthread_t downloader;
  pthread_mutex_t landing;  // held while the downloader writes to the program's memory
  bool abandoned;
  pthread_mutex_t downloads_lock;
  Download *downloads;  // those that have not landed, oldest first
  uint64_t last_download, buffered_bytes;
} Channel;

// Takes over both descriptors, and waits until the executor is up. Null if it never is.
Channel *channel_open(int ring, int lifeline);
void channel_close(Channel *channel);
// If the channel has failed, makes sure that nothing more lands in memory that the program may free.
void channel_abandon_downloads(Channel *channel);

typedef struct {
  char *host;
  CUdeviceptr device;
  size_t size;
  ObjectId stream;
  bool pinned;
  bool blocking;  // it has finished when the call returns
  Rows rows;      // of the host memory; `size` leaves out their gaps
} Copy;

CUresult channel_upload(Channel *channel, Copy copy);
CUresult channel_download(Channel *channel, Copy copy);
// Returns once no download is still to land on these bytes.
CUresult channel_await_downloads(Channel *channel, Range bytes);
// The pages of the last harvest that its reply had no room for.
CUresult channel_fetch_changes(Channel *channel, void *pages, size_t size);

// Whether its executor has this host memory too. Registered memory is pinned, but never shared.
static inline bool channel_shares(const Channel *channel, uint64_t host) {
  return channel->facts.shares_pinned_memory && host - ARENA < PINNED_SIZE;
}
