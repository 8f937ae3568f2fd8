// The driver puts module variables wherever mmap gives it room. This makes that the same place in each
// executor of a vGPU, so that a program that holds a variable's address can still move; and a place that
// neither the program's own memory nor its other vGPUs have, so that an address says whose it is.
#pragma once
#include "ranges.h"

#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

// The stack's limit decides where mmap starts, and how much room each thread takes.
void layout_restart_if_unusual(char **arguments);
// Before the driver is loaded.
void layout_fix(void);
// Addresses that are mapped only to keep others out.
void layout_note_vacant(Range range);
// Maps pages of zeros just there, unless the executor uses those addresses.
bool layout_claim(Range pages);
void layout_release(Range pages);
