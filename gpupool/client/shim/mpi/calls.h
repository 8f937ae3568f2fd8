// Which arguments of MPI's calls are buffers.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define MOST_BUFFERS 3
#define UNCOUNTED (-1)  // its count is an array, or it has none
#define UNUSED (-2)

// Places among the arguments. A buffer that is left out has both at zero.
typedef struct {
  int8_t address, count;
} BufferPlace;

typedef struct {
  const BufferPlace *buffers;
  bool has_long_counts;
  char name[64];  // without the P of PMPI_
} MpiCall;

// False unless the symbol is a call with buffers, of MPI's C interface.
bool mpi_call_named(const char *symbol, MpiCall *call);
