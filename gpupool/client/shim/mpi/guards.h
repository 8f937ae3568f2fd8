// Shows the driver shim each buffer that the program gives to MPI, before MPI has it.
#pragma once
#include <link.h>

// For each object that the loader maps, and unmaps.
void mpi_guards_open(const struct link_map *object);
void mpi_guards_close(const struct link_map *object);
