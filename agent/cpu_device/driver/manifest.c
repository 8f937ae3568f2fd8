// Reads the lines that gpupool_ptx/manifest.py writes and describes.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arena.h"
#include "modules.h"

#define REQUIRE_INTACT(condition) REQUIRE(condition, CUDA_ERROR_INVALID_IMAGE)

typedef struct {
  Module *module;
  uint64_t variables_size;
} Reader;

// The bytes at an offset among the module's variables, or NULL if they lie outside.
static uint8_t *variable_bytes(const Reader *reader, uint64_t offset, uint64_t size) {
  bool inside = offset <= reader->variables_size && size <= reader->variables_size - offset;
  return inside ? (uint8_t *)(reader->module->variables_start + offset) : NULL;
}

static CUresult read_variables(Reader *reader, const char *fields) {
  uint64_t size, alignment;
  REQUIRE_INTACT(sscanf(fields, "%" SCNu64 " %" SCNu64, &size, &alignment) == 2);
  // As on a GPU, every module takes room, and so shifts the variables of later ones.
  REQUIRE(reader->module->variables_start = arena_allocate(size ?: 1, alignment), CUDA_ERROR_OUT_OF_MEMORY);
  reader->variables_size = size;
  return CUDA_SUCCESS;
}

static CUresult read_variable(Reader *reader, const char *fields) {
  Variable *variable = calloc(1, sizeof *variable);
  REQUIRE(variable, CUDA_ERROR_OUT_OF_MEMORY);
  variable->next = reader->module->variables;
  reader->module->variables = variable;
  REQUIRE_INTACT(
      sscanf(fields, "%ms %" SCNu64 " %" SCNu64, &variable->name, &variable->offset, &variable->size) == 3);
  return CUDA_SUCCESS;
}

static uint8_t hex_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

static CUresult read_data(Reader *reader, const char *fields) {
  char *hex;
  uint64_t offset = strtoull(fields, &hex, 10);
  hex += *hex == ' ';
  size_t size = strspn(hex, "0123456789abcdef") / 2;
  uint8_t *bytes = variable_bytes(reader, offset, size);
  REQUIRE_INTACT(bytes);
  for (size_t index = 0; index < size; index++)
    bytes[index] = hex_digit(hex[2 * index]) << 4 | hex_digit(hex[2 * index + 1]);
  return CUDA_SUCCESS;
}

static CUresult read_pointer(Reader *reader, const char *fields) {
  uint64_t offset;
  int64_t target;
  unsigned size, shift;
  char space[8];
  REQUIRE_INTACT(
      sscanf(fields, "%" SCNu64 " %u %u %" SCNd64 " %7s", &offset, &size, &shift, &target, space) == 5);
  uint8_t *bytes = variable_bytes(reader, offset, size);
  REQUIRE_INTACT(bytes && size <= sizeof(uint64_t) && shift < 64);
  uint64_t window = strcmp(space, "const") == 0 ? ARENA_START : 0;
  uint64_t value = (reader->module->variables_start + target - window) >> shift;
  memcpy(bytes, &value, size);
  return CUDA_SUCCESS;
}

static CUresult read_kernel(Reader *reader, const char *fields) {
  Kernel *kernel = calloc(1, sizeof *kernel);
  REQUIRE(kernel, CUDA_ERROR_OUT_OF_MEMORY);
  pthread_mutex_init(&kernel->compiling, NULL);
  kernel->module = reader->module;
  kernel->next = reader->module->kernels;
  reader->module->kernels = kernel;
  Triple *shape = &kernel->required_shape;
  REQUIRE_INTACT(sscanf(fields, "%ms %u %u %u %u %u %u %u %u", &kernel->name, &kernel->architecture,
                        &kernel->shared_size, &kernel->local_size, &kernel->constant_size,
                        &kernel->max_threads, &shape->x, &shape->y, &shape->z) == 9);
  REQUIRE_INTACT(kernel->shared_size <= DEFAULT_SHARED_LIMIT && kernel->max_threads <= MAX_BLOCK_THREADS);
  kernel->max_dynamic_shared_size = DEFAULT_SHARED_LIMIT - kernel->shared_size;
  kernel->carveout = -1;  // no preference
  return CUDA_SUCCESS;
}

static CUresult read_parameter(Reader *reader, const char *fields) {
  Kernel *kernel = reader->module->kernels;
  Parameter parameter;
  REQUIRE_INTACT(kernel && sscanf(fields, "%u %u", &parameter.offset, &parameter.size) == 2);
  Parameter *parameters = reallocarray(kernel->parameters, kernel->parameter_count + 1, sizeof parameter);
  REQUIRE(parameters, CUDA_ERROR_OUT_OF_MEMORY);
  parameters[kernel->parameter_count++] = parameter;
  kernel->parameters = parameters;
  kernel->parameters_size = parameter.offset + parameter.size;
  return CUDA_SUCCESS;
}

static CUresult read_line(Reader *reader, const char *line) {
  static const struct {
    const char *prefix;
    CUresult (*read)(Reader *, const char *fields);
  } kinds[] = {
      {"variables ", read_variables}, {"variable ", read_variable}, {"data ", read_data},
      {"pointer ", read_pointer},     {"kernel ", read_kernel},     {"parameter ", read_parameter},
  };
  for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
    size_t length = strlen(kinds[index].prefix);
    if (strncmp(line, kinds[index].prefix, length) == 0) return kinds[index].read(reader, line + length);
  }
  return CUDA_ERROR_INVALID_IMAGE;
}

CUresult manifest_read(Module *module, const char *path) {
  FILE *file = fopen(path, "re");
  CUresult status = file ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
  Reader reader = {.module = module};
  char *line = NULL;
  size_t capacity = 0;
  while (status == CUDA_SUCCESS && getline(&line, &capacity, file) > 0) status = read_line(&reader, line);
  free(line);
  if (file) fclose(file);
  if (status == CUDA_ERROR_INVALID_IMAGE)
    report("%s, in the CPU device's cache, is damaged. Delete it.", path);
  return status;
}
