// What kernels print. The driver writes it to this process's stdout and stderr, but it is the program's.
#pragma once
#include "ring.h"

void output_capture(void);
// Writes what has gathered as notes, ahead of a reply.
void output_deliver(Pipe *replies);
