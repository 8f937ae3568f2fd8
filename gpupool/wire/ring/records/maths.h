// What records say of calls to the maths libraries. Each argument names its own role, so one piece of code
// at each end serves all the calls.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define MAX_WHOLE_ARGUMENTS 40
#define MAX_REAL_ARGUMENTS 8
#define MAX_MATHS_ARGUMENTS (MAX_WHOLE_ARGUMENTS + MAX_REAL_ARGUMENTS)
// Of all the host memory that one call reads or writes.
#define MAX_MATHS_BYTES (16 << 20)
#define MAX_MATHS_TEXT 256

// A pointer in a descriptor may lend a host value to later calls. The executor keeps a slot for each.
#define LENT_TAG (0x6cULL << 56)
#define MAX_LENT 64
#define LENT_SIZE 16

typedef enum __attribute__((packed)) {
  ROLE_NUMBER,
  ROLE_REAL,
  ROLE_DEVICE,
  ROLE_STREAM,
  ROLE_OBJECT,  // any bytes are the values that it has been lent
  ROLE_NEW_OBJECT,
  ROLE_SCRATCH,  // the value is its size
  // These point to their bytes, unless their value is zero.
  ROLE_IN,
  ROLE_SCALAR,
  ROLE_OUT,
  ROLE_OBJECTS,
  ROLE_POINTERS,  // words that may be device addresses
  ROLE_LENT,      // device addresses, and LENT_TAG with the number of a slot
  // The shim deals with these.
  ROLE_PLAN,
  ROLE_ITS_STREAM,
} MathsRole;

// gpupool/cudaspec/maths/rows.py explains these.
typedef enum __attribute__((packed)) { QUERY, ASK, SET, RUN, RUN_WAITING } MathsManner;
typedef enum __attribute__((packed)) {
  EFFECT_NONE,
  EFFECT_SETS,
  EFFECT_BUILDS,
  EFFECT_ADVANCES,
  EFFECT_SPOILS,
  EFFECT_DESTROYS
} MathsEffect;

typedef struct {
  uint64_t value;
  uint32_t size;
  MathsRole role;
  MathsEffect effect;
} MathsArgument;

// Then its arguments, then the bytes of each, padded.
typedef struct {
  uint16_t function, replayed_as;
  uint8_t library, count;
  MathsManner manner;
  uint8_t returns_text;
  uint32_t stream;  // that its work goes to
  uint32_t shape;   // part of its hash
  uint64_t key;
  uint64_t recording;  // if given, the work is not done but kept under this handle, for a graph
  MathsArgument arguments[];
} MathsCall;

// Then the bytes of each ROLE_OUT argument, padded, then any text.
typedef struct {
  uint64_t returned;
  uint64_t unused;
} MathsAnswer;

// Complex numbers want this alignment.
static inline size_t maths_padded(size_t size) { return (size + 15) & ~(size_t)15; }

static inline char *maths_bytes(const MathsCall *call) { return (char *)(call->arguments + call->count); }

// Declares `argument` and `bytes` for each in turn.
#define EACH_ARGUMENT(call, argument, bytes)                           \
  for (char *bytes = maths_bytes(call); bytes; bytes = NULL)           \
    for (MathsArgument *argument = (MathsArgument *)(call)->arguments; \
         argument < (call)->arguments + (call)->count; bytes += maths_padded(argument++->size))

// Those that an argument holds, some of which may be null.
static inline const uint64_t *maths_handles(const MathsArgument *argument, const char *bytes, size_t *count) {
  *count = argument->role == ROLE_OBJECTS ? argument->size / sizeof(uint64_t) : argument->role == ROLE_OBJECT;
  return argument->role == ROLE_OBJECTS ? (const uint64_t *)bytes : &argument->value;
}

static inline size_t maths_answer_size(const MathsCall *call) {
  size_t size = sizeof(MathsAnswer) + (call->returns_text ? MAX_MATHS_TEXT : 0);
  for (int i = 0; i < call->count; i++)
    if (call->arguments[i].role == ROLE_OUT) size += maths_padded(call->arguments[i].size);
  return size;
}

// A library's version. Zero is whichever is newest.
#define VERSION_FORMAT "%u.%u.%u"
#define VERSION_PARTS(version) (version) >> 24, (version) >> 12 & 0xfff, (version) & 0xfff

// The program's settings that change what the libraries compute.
#define MATHS_VARIABLES                              \
  {"NVIDIA_TF32_OVERRIDE",                           \
   "CUBLAS_WORKSPACE_CONFIG",                        \
   "CUBLAS_EMULATE_SINGLE_PRECISION",                \
   "CUBLAS_EMULATION_STRATEGY",                      \
   "CUBLAS_EMULATE_DOUBLE_PRECISION",                \
   "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT", \
   "CUDNN_CONV_WSCAP_DBG",                           \
   "CUBLAS_EMULATION_SPECIAL_VALUES_SUPPORT_MASK"}

#define MAX_TENSOR_RANK 5

typedef struct {
  uint64_t address, extents[MAX_TENSOR_RANK], strides[MAX_TENSOR_RANK];
  uint32_t type, rank, box[MAX_TENSOR_RANK], steps[MAX_TENSOR_RANK], interleave, swizzle, promotion, fill;
} TensorMapRecipe;
