// The heap behind a kernel's malloc and free.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Its size is fixed from its first use on.
bool heap_exists(void);
// 0 if there is no room.
uint64_t heap_allocate(uint64_t size);
// False if the address is not one that is allocated.
bool heap_release(uint64_t address);
