// What the runtime's copies share with its graphs.
#pragma once
#include "runtime.h"

// The address of part of a variable, for a copy. `with_host` is the kind that this direction has when its
// other end is on the host.
int symbol_part(const void *host_variable, size_t offset, size_t size, cudaMemcpyKind kind,
                cudaMemcpyKind with_host, void **part);
