// Heat diffusion through CUDA's driver API, checked against the same simulation on the CPU.
// It knows nothing of gpupool. With a CUDA toolkit, from the project's root:
//   cc -O2 -I/usr/local/cuda/include examples/heat/heat.c -lcuda -o heat
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include("cuda_abi.h")
#include "cuda_abi.h"  // the same declarations, where there is no toolkit
#else
#include <cuda.h>
#endif
#include "plate.h"

// The kernel, compiled ahead so that building this needs no nvcc.
extern const char heat_ptx[];
__asm__(
    ".pushsection .rodata\n"
    "heat_ptx: .incbin \"examples/heat/heat.ptx\"\n"
    ".byte 0\n"
    ".popsection");

typedef struct {
  int size, rounds, steps;
  bool paced;
} Options;

#define CHECK(call) check(call, #call)

static void check(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS) return;
  const char *name = NULL;
  cuGetErrorName(result, &name);
  fprintf(stderr, "heat: %s: %s\n", call, name ? name : "unknown error");
  exit(1);
}

static void usage(void) {
  fprintf(stderr,
          "usage: heat [--size CELLS] [--rounds N] [--steps N] [--paced]\n"
          "  --size    cells on a side: a multiple of %d, up to 16384 (128)\n"
          "  --rounds  lines of progress (30)\n"
          "  --steps   steps in a round (10)\n"
          "  --paced   wait for a line of input before each round\n",
          TILE);
  exit(2);
}

static int number(const char *text, int largest) {
  char *end = NULL;
  long value = text ? strtol(text, &end, 10) : 0;
  if (value < 1 || value > largest || *end) usage();
  return (int)value;
}

static Options parse_options(char **arguments) {
  Options options = {.size = 128, .rounds = 30, .steps = 10};
  while (*++arguments) {
    if (!strcmp(*arguments, "--size"))
      options.size = number(*++arguments, 16384);
    else if (!strcmp(*arguments, "--rounds"))
      options.rounds = number(*++arguments, 100000);
    else if (!strcmp(*arguments, "--steps"))
      options.steps = number(*++arguments, 10000);
    else if (!strcmp(*arguments, "--paced"))
      options.paced = true;
    else
      usage();
  }
  if (options.size % TILE) usage();
  return options;
}

static size_t grid_bytes(int size) { return (size_t)size * size * sizeof(float); }

static float *new_grid(int size, float value) {
  float *grid = malloc(grid_bytes(size));
  if (!grid) {
    perror("heat");
    exit(1);
  }
  for (int cell = 0; cell < size * size; cell++) grid[cell] = value;
  return grid;
}

// Round heaters of differing power, one of them at the centre.
static Plate new_plate(int size) {
  Plate plate = {
      {new_grid(size, ROOM_TEMPERATURE), new_grid(size, ROOM_TEMPERATURE)}, new_grid(size, 0), size};
  static const struct {
    int x, y;  // in eighths of the side
    float power;
  } heaters[] = {{4, 4, 1.0f}, {1, 2, 0.7f}, {6, 1, 0.4f}, {7, 6, 1.3f}, {2, 7, 0.9f}};
  int radius = size / 16;
  for (size_t i = 0; i < sizeof heaters / sizeof *heaters; i++)
    for (int dy = -radius; dy <= radius; dy++)
      for (int dx = -radius; dx <= radius; dx++)
        if (dx * dx + dy * dy <= radius * radius)
          plate.heating[(heaters[i].y * size / 8 + dy) * size + heaters[i].x * size / 8 + dx] =
              heaters[i].power;
  return plate;
}

static CUdeviceptr on_device(const float *pointer) { return (CUdeviceptr)(uintptr_t)pointer; }

static void *upload(const void *bytes, size_t length) {
  CUdeviceptr copy;
  CHECK(cuMemAlloc_v2(&copy, length));
  CHECK(cuMemcpyHtoD_v2(copy, bytes, length));
  return (void *)(uintptr_t)copy;
}

static CUfunction load_kernel(void) {
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, heat_ptx));
  CHECK(cuModuleGetFunction(&kernel, module, "diffuse"));
  return kernel;
}

static void wait_for_line(void) {
  for (int letter = 0; letter != '\n' && letter != EOF;) letter = getchar();
}

static float *simulate_on_gpu(const Plate *start, Options options) {
  CUfunction kernel = load_kernel();
  int size = start->size, step = 0;
  size_t bytes = grid_bytes(size);
  Plate plate = {
      {upload(start->grids[0], bytes), upload(start->grids[1], bytes)}, upload(start->heating, bytes), size};
  void *plate_on_gpu = upload(&plate, sizeof plate);

  for (int round = 1; round <= options.rounds; round++) {
    if (options.paced) wait_for_line();
    for (; step < round * options.steps; step++) {
      void *parameters[] = {&plate_on_gpu, &step};
      CHECK(cuLaunchKernel(kernel, size / TILE, size / TILE, 1, TILE, TILE, 1, 0, NULL, parameters, NULL));
    }
    float centre;
    CHECK(cuMemcpyDtoH_v2(&centre, on_device(plate.grids[step & 1] + size / 2 * size + size / 2),
                          sizeof centre));
    printf("step %d of %d, %.1f degrees at the centre\n", step, options.rounds * options.steps, centre);
    fflush(stdout);
  }
  float *result = new_grid(size, 0);
  CHECK(cuMemcpyDtoH_v2(result, on_device(plate.grids[step & 1]), bytes));
  return result;
}

static float *simulate_on_cpu(Plate *plate, int steps) {
  int size = plate->size;
  for (int step = 0; step < steps; step++)
    for (int y = 0; y < size; y++)
      for (int x = 0; x < size; x++) {
        int cell = y * size + x;
        const float *here = plate->grids[step & 1] + cell;
        float north = y > 0 ? here[-size] : ROOM_TEMPERATURE;
        float south = y < size - 1 ? here[size] : ROOM_TEMPERATURE;
        float west = x > 0 ? here[-1] : ROOM_TEMPERATURE;
        float east = x < size - 1 ? here[1] : ROOM_TEMPERATURE;
        plate->grids[~step & 1][cell] =
            next_temperature(*here, north, south, west, east, plate->heating[cell]);
      }
  return plate->grids[steps & 1];
}

int main(int count, char **arguments) {
  (void)count;
  Options options = parse_options(arguments);
  int cells = options.size * options.size, steps = options.rounds * options.steps, wrong = 0;
  Plate plate = new_plate(options.size);
  const float *result = simulate_on_gpu(&plate, options);
  const float *reference = simulate_on_cpu(&plate, steps);
  for (int cell = 0; cell < cells; cell++) wrong += result[cell] != reference[cell];
  if (wrong)
    printf("Wrong: %d of %d cells differ from the CPU reference.\n", wrong, cells);
  else
    printf("Correct: after %d steps, all %d cells equal the CPU reference exactly.\n", steps, cells);
  return wrong != 0;
}
