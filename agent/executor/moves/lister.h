// The helper that reads what a module's image holds. gpupool/images/variables.py has its words.
#pragma once
#include "records.h"

CUresult lister_read(const void *image, uint64_t size, CUresult (*take_line)(char *line, void *argument),
                     void *argument);
void lister_stop(void);
