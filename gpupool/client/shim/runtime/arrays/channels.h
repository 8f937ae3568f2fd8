// The runtime's channel descriptors, and the driver's formats.
#pragma once
#include "runtime/runtime.h"

cudaError_t channels_for_driver(const cudaChannelFormatDesc *channels, CUarray_format *format,
                                unsigned *count);
cudaChannelFormatDesc channels_for_runtime(CUarray_format format, unsigned count);
cudaError_t array_shape(cudaArray_const_t array, CUDA_ARRAY3D_DESCRIPTOR *shape);
