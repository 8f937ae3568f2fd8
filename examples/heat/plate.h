// A square metal plate with a few heaters on it, and its edge held at room temperature.
// The kernel and the CPU reference share this file.
#pragma once

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

#define TILE 16
#define ROOM_TEMPERATURE 20.0f

// On the GPU this lies in GPU memory, so the kernel works only while the pointers in it stay good.
typedef struct {
  float *grids[2];  // temperatures: each step reads one grid and writes the other
  float *heating;   // degrees that each cell gains in a step
  int size;         // cells on a side, a multiple of TILE
} Plate;

// Multiplying by powers of two is exact, so a GPU, which fuses multiply and add, gives a CPU's very bits.
static inline ON_BOTH float next_temperature(float here, float north, float south, float west, float east,
                                             float heating) {
  return here + 0.125f * (north + south + west + east - 4.0f * here) + heating;
}
