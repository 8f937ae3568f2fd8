// What running kernels can ask of the driver.
#pragma once

#include "contract.h"

extern const Services services;

// The host's pointer for the bytes at a generic address, or NULL if the thread may not touch them.
uint8_t *thread_bytes(Thread *thread, uint64_t address, uint32_t size, Access access);
