// A parked vGPU: the calls of a move, in a file. docs/parking.md has the format.
#pragma once
#include <stdio.h>

#include "senders.h"

typedef struct {
  Caller caller;  // what is called on this is written, and seems to succeed
  FILE *stream;
} ParkedFile;

// Takes over the descriptor, and writes from where that is.
bool parked_open(ParkedFile *file, int descriptor);
CUresult parked_write(ParkedFile *file, const void *bytes, size_t size);
// Returns once all of it is on the disk.
CUresult parked_complete(ParkedFile *file);
void parked_close(ParkedFile *file);

// Makes the calls at the departure's destination, with no GPU here. A trial stops once it is known whether
// variables and functions would lie as they must, and takes no memory for blocks.
CUresult parked_play(int descriptor, bool is_trial);
