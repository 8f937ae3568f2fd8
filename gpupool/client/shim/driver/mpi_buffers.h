#pragma once

// From now on, looks at each buffer that the program gives to MPI.
void mpi_buffers_watch(void);
