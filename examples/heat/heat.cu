// One step of heat diffusion. After a change here or in plate.h, run `python -m tools.compile_ptx`.
#include "plate.h"

static __device__ float temperature_at(const float *grid, int size, int x, int y) {
  return x < 0 || y < 0 || x >= size || y >= size ? ROOM_TEMPERATURE : grid[y * size + x];
}

// Each block loads its tile and the cells around it into shared memory, and updates the tile from there.
extern "C" __global__ void diffuse(const Plate *plate, int step) {
  __shared__ float tile[TILE + 2][TILE + 2];
  const float *before = plate->grids[step & 1];
  float *after = plate->grids[~step & 1];
  int size = plate->size;
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  int column = threadIdx.x + 1, row = threadIdx.y + 1;

  tile[row][column] = before[y * size + x];
  if (column == 1) tile[row][0] = temperature_at(before, size, x - 1, y);
  if (column == TILE) tile[row][TILE + 1] = temperature_at(before, size, x + 1, y);
  if (row == 1) tile[0][column] = temperature_at(before, size, x, y - 1);
  if (row == TILE) tile[TILE + 1][column] = temperature_at(before, size, x, y + 1);
  __syncthreads();

  after[y * size + x] =
      next_temperature(tile[row][column], tile[row - 1][column], tile[row + 1][column], tile[row][column - 1],
                       tile[row][column + 1], plate->heating[y * size + x]);
}
