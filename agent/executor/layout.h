// The driver puts module variables wherever mmap gives it room. This makes that the same place in each
// executor of a vGPU, so that a program that holds a variable's address can still move; and a place that
// neither the program's own memory nor its other vGPUs have, so that an address says whose it is.
#pragma once

// The stack's limit decides where mmap starts, and how much room each thread takes.
void layout_restart_if_unusual(char **arguments);
// Before the driver is loaded.
void layout_fix(void);
