#include "calls.h"

#include <string.h>

// A name also stands for its nonblocking, persistent and large-count forms.
static const struct {
  const char *names;
  BufferPlace buffers[MOST_BUFFERS];
} calls[] = {
    {" send bsend rsend ssend recv mrecv sendrecv_replace bcast ", {{0, 1}}},
    {" sendrecv ", {{0, 1}, {5, 6}}},
    {" psend precv win_create buffer_attach ", {{0, UNCOUNTED}}},
    {" gather scatter allgather alltoall neighbor_allgather neighbor_alltoall ", {{0, 1}, {3, 4}}},
    {" gatherv allgatherv neighbor_allgatherv pack ", {{0, 1}, {3, UNCOUNTED}}},
    {" scatterv ", {{0, UNCOUNTED}, {4, 5}}},
    {" alltoallv alltoallw neighbor_alltoallv neighbor_alltoallw ", {{0, UNCOUNTED}, {4, UNCOUNTED}}},
    {" reduce allreduce scan exscan reduce_scatter_block reduce_local ", {{0, 2}, {1, 2}}},
    {" reduce_scatter fetch_and_op ", {{0, UNCOUNTED}, {1, UNCOUNTED}}},
    {" put get accumulate rput rget raccumulate ", {{0, 1}}},
    {" get_accumulate rget_accumulate ", {{0, 1}, {3, 4}}},
    {" compare_and_swap ", {{0, UNCOUNTED}, {1, UNCOUNTED}, {2, UNCOUNTED}}},
    {" win_attach ", {{1, UNCOUNTED}}},
    {" unpack ", {{0, UNCOUNTED}, {3, 4}}},
    {" pack_external ", {{1, 2}, {4, UNCOUNTED}}},
    {" unpack_external ", {{1, UNCOUNTED}, {4, 5}}},
    {" file_read file_read_all file_read_all_begin file_read_shared file_read_ordered file_read_ordered_begin"
     " file_write file_write_all file_write_all_begin file_write_shared file_write_ordered"
     " file_write_ordered_begin file_iread file_iread_all file_iread_shared file_iwrite file_iwrite_all"
     " file_iwrite_shared ",
     {{1, 2}}},
    {" file_read_at file_read_at_all file_read_at_all_begin file_iread_at file_iread_at_all"
     " file_write_at file_write_at_all file_write_at_all_begin file_iwrite_at file_iwrite_at_all ",
     {{2, 3}}},
    {" get_address address ", {{0, UNUSED}}},
};

static bool cut_ending(char *name, const char *ending) {
  size_t length = strlen(name), cut = strlen(ending);
  if (length <= cut || strcmp(name + length - cut, ending)) return false;
  name[length - cut] = 0;
  return true;
}

static const BufferPlace *buffers_of(const char *spaced_name) {
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
    if (strstr(calls[i].names, spaced_name)) return calls[i].buffers;
  return NULL;
}

bool mpi_call_named(const char *symbol, MpiCall *call) {
  char name[sizeof call->name] = " ";
  symbol += *symbol == 'P';
  if ((strncmp(symbol, "MPI_", 4) && strncmp(symbol, "MPIX_", 5)) || strlen(symbol) >= sizeof name)
    return false;
  strcpy(call->name, symbol);
  strcat(name, strchr(symbol, '_') + 1);
  name[1] |= 'a' - 'A';  // the rest is in small letters already, but for Fortran's MPI_SEND
  call->has_long_counts = cut_ending(name, "_c");
  cut_ending(name, "_init");
  strcat(name, " ");
  if (name[1] == 'i') name[1] = ' ';
  return (call->buffers = buffers_of(name[1] == ' ' ? name + 1 : name));
}
