// Device memory is the process's own, at the addresses that kernels use. Only the table of chunks sets it
// apart.
#pragma once

#include "device.h"

bool memory_start(uint64_t size);
uint64_t memory_total(void);
// Counts bytes against the device's size; false if they do not fit.
bool memory_charge(uint64_t size);
void memory_refund(uint64_t size);

const uint8_t *memory_chunks(void);
// `access` is a set of Access flags, for every chunk that the range touches.
void memory_set_access(uint64_t start, uint64_t size, uint8_t access);
bool memory_allows(uint64_t start, uint64_t size, Access access);

// Zeroed pages that cost nothing until touched: at `wanted` if that is free, or else anywhere. 0 on failure.
uint64_t map_pages(uint64_t wanted, uint64_t size, uint64_t alignment, int protection);
// Drops the pages of a range and keeps its addresses.
void clear_pages(uint64_t start, uint64_t size);

CUresult memory_allocate(CUdeviceptr *address, uint64_t size);
