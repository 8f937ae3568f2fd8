// What a compiled kernel and the driver that runs it agree on.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WARP_SIZE = 32, MAX_WARPS = 32, BARRIER_COUNT = 16 };

// Module variables lie in the arena, and a constant's address is its offset there. The windows after it
// are the generic addresses of the other state spaces; no memory is mapped in them.
#define WINDOW_SIZE (1ull << 32)
#define ARENA_START 0x1f0000000000ull
#define SHARED_WINDOW (ARENA_START + WINDOW_SIZE)
#define LOCAL_WINDOW (SHARED_WINDOW + WINDOW_SIZE)
#define PARAMETER_WINDOW (LOCAL_WINDOW + WINDOW_SIZE)
#define WINDOWS_END (PARAMETER_WINDOW + WINDOW_SIZE)

// Device memory comes in chunks. A table with a byte for each chunk of the address space says what
// kernels may do there.
#define CHUNK_SIZE (2ull << 20)
#define CHUNK_COUNT ((1ull << 47) / CHUNK_SIZE)
typedef enum { ACCESS_READ = 1, ACCESS_WRITE = 2 } Access;

typedef enum {
  FAULT_ILLEGAL_ADDRESS,
  FAULT_MISALIGNED_ADDRESS,
  FAULT_STACK_OVERFLOW,
  FAULT_INVALID_PC,
  FAULT_TRAP,
} Fault;

// What the lanes of a warp get from meeting. A ballot or a match has the lanes that met in its high half.
typedef enum {
  MEET_SHUFFLE,
  MEET_BALLOT,
  MEET_MATCH,
  MEET_ADD,
  MEET_MIN,
  MEET_MAX,
  MEET_AND,
  MEET_OR,
  MEET_XOR
} Meeting;

typedef struct {
  const uint8_t *chunks;
  uint64_t variables;  // the address of the module's block of variables
  uint8_t *shared, *local, *parameters;
  uint32_t shared_size, local_size, parameters_size;
} Spaces;

typedef struct {
  uint32_t x, y, z;
} Triple;

// The operands of a tex or tld4 instruction.
typedef struct {
  uint64_t handle;
  uint32_t axes, layer;
  uint32_t channel;  // that it gathers
  bool is_cube, gathers, has_indices, has_gradients;
  float at[3];
  int32_t indices[3], offset[3];
  float level, gradients[2][3];
} TextureRead;

typedef enum { QUERY_WIDTH, QUERY_HEIGHT, QUERY_DEPTH, QUERY_LAYERS, QUERY_LEVELS } TextureQuery;
// What an access outside a surface does.
typedef enum { BOUNDARY_TRAP, BOUNDARY_CLAMP, BOUNDARY_ZERO } Boundary;

typedef struct Services Services;

// A thread lets the others of its block run after this many turns of a loop.
enum { FULL_FUEL = 1 << 14 };

typedef struct {
  Spaces spaces;
  const Services *services;
  uintptr_t stack_floor;
  int32_t fuel;
  uint32_t rank;  // within the block
  // PTX's special registers
  Triple tid, ntid, ctaid, nctaid;
  uint32_t smid, nsmid, dynamic_smem_size;
  uint64_t gridid;
  uint64_t grid_workspace;  // of a cooperative launch; otherwise zero
} Thread;

struct Services {
  void (*fail)(Thread *, Fault) __attribute__((noreturn));
  void (*exit)(Thread *) __attribute__((noreturn));
  void (*yield)(Thread *, bool may_be_waiting);
  // The host's pointer for a generic address outside device memory. Fails the thread if there is none.
  uint8_t *(*resolve)(Thread *, uint64_t address, uint32_t size, Access);
  // `count` is 0 for the whole block. Returns the number of true votes, and of voters in the high half.
  uint64_t (*barrier)(Thread *, uint32_t number, uint32_t count, bool wait, bool vote);
  uint64_t (*meet)(Thread *, Meeting, uint32_t mask, uint64_t value, uint32_t source_lane);
  // Waits for the lanes that are behind this one, and returns those that came to the same site.
  uint32_t (*converge)(Thread *, uint64_t site);
  uint64_t (*nanoseconds)(void);
  int32_t (*print)(Thread *, uint64_t format, uint64_t arguments);
  void (*fail_assertion)(Thread *, uint64_t text, uint64_t file, uint32_t line, uint64_t function)
      __attribute__((noreturn));
  uint64_t (*allocate)(uint64_t size);
  void (*release)(Thread *, uint64_t address);
  void (*read_texture)(Thread *, const TextureRead *, uint32_t texel[4]);
  uint32_t (*query_texture)(Thread *, uint64_t handle, bool is_surface, TextureQuery, uint32_t level);
  // The first coordinate is in bytes. Null if a load is to give zero, and a store to do nothing.
  uint8_t *(*locate_in_surface)(Thread *, uint64_t handle, const int32_t at[3], uint32_t size, Boundary);
};

// Each kernel's library exports one, as `gpupool_kernel`.
typedef struct {
  void (*run)(Thread *, uint64_t top, uint64_t site);
  uint64_t frame_bound;  // no function of it takes more of the host's stack
} CompiledKernel;

static inline uint32_t lane_of(const Thread *thread) { return thread->rank % WARP_SIZE; }
