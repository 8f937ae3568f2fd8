// cuBLAS's calls that only copy, which the runtime can do.
#include "cudart_abi.h"
#include "stand_in.h"

#define MAPPING_ERROR 11

typedef struct {
  int64_t rows, columns, item_size;
  const void *from;
  int64_t from_step;
  void *to;
  int64_t to_step;
} Matrix;

static int copy(Matrix given, const cudaStream_t *stream) {
  int64_t item = given.item_size;
  if (given.rows < 0 || given.columns < 0 || item <= 0 || given.from_step <= 0 || given.to_step <= 0)
    return statuses.invalid;
  if (!given.rows || !given.columns) return 0;
  size_t width = given.rows * item, to_pitch = given.to_step * item, from_pitch = given.from_step * item;
  size_t height = given.columns;
  if (height == 1 || (width == to_pitch && width == from_pitch))
    to_pitch = from_pitch = width *= height, height = 1;
  cudaError_t error =
      stream ? cudaMemcpy2DAsync(given.to, to_pitch, given.from, from_pitch, width, height, cudaMemcpyDefault,
                                 *stream)
             : cudaMemcpy2D(given.to, to_pitch, given.from, from_pitch, width, height, cudaMemcpyDefault);
  return error ? MAPPING_ERROR : 0;
}

#define ENDS(Int) Int item_size, const void *from, Int from_step, void *to, Int to_step
#define SHAPED(rows, columns) ((Matrix){rows, columns, item_size, from, from_step, to, to_step})

// A vector is a matrix of one row. Addresses say by themselves which way a copy goes.
#define COPIES(Verb, Int, suffix)                                                                          \
  EXPORTED int cublas##Verb##Vector##suffix(Int count, ENDS(Int)) { return copy(SHAPED(1, count), NULL); } \
  EXPORTED int cublas##Verb##VectorAsync##suffix(Int count, ENDS(Int), cudaStream_t stream) {              \
    return copy(SHAPED(1, count), &stream);                                                                \
  }                                                                                                        \
  EXPORTED int cublas##Verb##Matrix##suffix(Int rows, Int columns, ENDS(Int)) {                            \
    return copy(SHAPED(rows, columns), NULL);                                                              \
  }                                                                                                        \
  EXPORTED int cublas##Verb##MatrixAsync##suffix(Int rows, Int columns, ENDS(Int), cudaStream_t stream) {  \
    return copy(SHAPED(rows, columns), &stream);                                                           \
  }

COPIES(Set, int, )
COPIES(Get, int, )
COPIES(Set, int64_t, _64)
COPIES(Get, int64_t, _64)
