// Fills a cudaDeviceProp of any CUDA version. They agree on the name, the UUID and the memory's size.
#pragma once
#include "runtime.h"

typedef struct {
  size_t offset, size;  // a size of zero ends a table
  CUdevice_attribute attribute;
} PropertyField;

#define PROPERTY_FIELD(type, name, attribute) \
  {offsetof(type, name), sizeof((type *)0)->name, CU_DEVICE_ATTRIBUTE_##attribute}

cudaError_t fill_properties(void *properties, size_t size, const PropertyField *fields, int device);
