// Kernels share an address space with their host, so every access is checked before it is made.
#pragma once

#include "contract.h"
#include "types.h"

INLINE __attribute__((noreturn)) void fail(Thread *thread, Fault fault) {
  thread->services->fail(thread, fault);
  __builtin_unreachable();
}

INLINE u8 *within(Thread *thread, u8 *start, u64 limit, u32 offset, u32 size) {
  if (UNLIKELY(offset % size)) fail(thread, FAULT_MISALIGNED_ADDRESS);
  if (UNLIKELY((u64)offset + size > limit)) fail(thread, FAULT_ILLEGAL_ADDRESS);
  return start + offset;
}

INLINE u8 *at_shared(Thread *thread, const Spaces *spaces, u32 offset, u32 size) {
  return within(thread, spaces->shared, spaces->shared_size, offset, size);
}

INLINE u8 *at_local(Thread *thread, const Spaces *spaces, u32 offset, u32 size) {
  return within(thread, spaces->local, spaces->local_size, offset, size);
}

INLINE u8 *at_generic(Thread *thread, const Spaces *spaces, u64 address, u32 size, Access access) {
  // An aligned access cannot straddle two chunks.
  u64 stray_bits = ~(CHUNK_COUNT * CHUNK_SIZE - 1) | (size - 1);
  if (UNLIKELY(address & stray_bits || !(spaces->chunks[address / CHUNK_SIZE] & access)))
    return thread->services->resolve(thread, address, size, access);
  return (u8 *)address;
}

INLINE bool is_global(u64 address) { return address < SHARED_WINDOW || address >= WINDOWS_END; }

INLINE bool is_shared(const Spaces *spaces, const u8 *bytes) {
  return (uintptr_t)bytes - (uintptr_t)spaces->shared < spaces->shared_size;
}

INLINE u64 allocate_local(Thread *thread, u64 *top, u64 size, u64 alignment) {
  u64 start = (*top + alignment - 1) & -alignment;
  if (size && UNLIKELY((u128)start + size > thread->spaces.local_size)) fail(thread, FAULT_STACK_OVERFLOW);
  *top = start + size;
  return start;
}

INLINE void check_host_stack(Thread *thread) {
  uintptr_t stack_pointer;
  __asm__ volatile("mov %%rsp, %0" : "=r"(stack_pointer));
  if (UNLIKELY(stack_pointer < thread->stack_floor)) fail(thread, FAULT_STACK_OVERFLOW);
}

// An x86 keeps loads and stores in the order that acquire and release need, if the compiler does.
INLINE void order_accesses(void) { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

#define EXCHANGE(pointer, expected, value) \
  __atomic_compare_exchange_n(pointer, expected, value, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

typedef u64 sixteen_bytes __attribute__((vector_size(16), aligned(1)));

// Copies with one access to each side, up to the 16 bytes that a GPU also keeps together.
#define COPY_WHOLE(to_qualifier, to, from_qualifier, from, size)                                 \
  switch (size) {                                                                                \
    case 1:                                                                                      \
      *(to_qualifier u8 *)to = *(from_qualifier u8 *)from;                                       \
      break;                                                                                     \
    case 2:                                                                                      \
      *(to_qualifier u16 *)to = *(from_qualifier u16 *)from;                                     \
      break;                                                                                     \
    case 4:                                                                                      \
      *(to_qualifier u32 *)to = *(from_qualifier u32 *)from;                                     \
      break;                                                                                     \
    case 8:                                                                                      \
      *(to_qualifier u64 *)to = *(from_qualifier u64 *)from;                                     \
      break;                                                                                     \
    default:                                                                                     \
      for (u32 part = 0; part < size / 16; part++)                                               \
        ((to_qualifier sixteen_bytes *)to)[part] = ((from_qualifier sixteen_bytes *)from)[part]; \
  }

INLINE void load_whole(void *values, const void *memory, u32 size) {
  COPY_WHOLE(, values, const volatile, memory, size)
  order_accesses();
}

INLINE void store_whole(void *memory, const void *values, u32 size) {
  order_accesses();
  COPY_WHOLE(volatile, memory, const, values, size)
}
