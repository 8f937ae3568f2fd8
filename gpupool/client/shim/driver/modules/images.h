// Module images, as the program hands them over: fatbins, cubins and PTX.
#pragma once
#include "records.h"

// What else a record holds must fit too.
#define MAX_IMAGE_SIZE (MAX_RECORD_SIZE - 4096)

typedef struct {
  const void *bytes;
  size_t size;
  const void *const *prelinked;  // with -rdc, the fatbins that it was linked from, up to a null
} Image;

// CUDA takes no length, so it is read from the image.
Image image_at(const void *start);
// Whether the bytes only point to a fatbin, as those that nvcc registers do.
bool image_is_wrapper(const void *bytes, size_t size);
// With these three the bytes are to be freed. A zero follows them, which `size` does not count.
CUresult image_copy(Image original, Image *copy);
CUresult image_read(const char *path, Image *image);
CUresult image_read_descriptor(int file, Image *image);
// A copy, to be freed, of a large fatbin without the machine code that no GPU of this major version can run.
// It has no bytes if there is nothing to gain.
Image image_thinned(Image image, int major);
// False only if it certainly has no __managed__ variables.
bool image_may_have_managed(Image image);
