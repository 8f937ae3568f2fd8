// Kernels whose threads wait for each other.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;
#define KERNEL extern "C" __global__ void
constexpr unsigned ALL = ~0u;

KERNEL multiply(const int *a, const int *b, int *c, long size) {
  __shared__ int left[8][8];
  extern __shared__ int right[];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, column = blockIdx.x * 8 + x, sum = 0;
  for (int tile = 0; tile < size; tile += 8) {
    left[y][x] = a[row * size + tile + x];
    right[y * 8 + x] = b[(tile + y) * size + column];
    __syncthreads();
    for (int k = 0; k < 8; k++) sum += left[y][k] * right[k * 8 + x];
    __syncthreads();
  }
  c[row * size + column] = sum;
}

KERNEL barrier_votes(int4 *out) {
  int i = threadIdx.x;
  int count = __syncthreads_count(i % 3 == 0), all = __syncthreads_and(i < 70),
      any = __syncthreads_or(i == 69);
  __shared__ int last;
  if (i % 32 >= 20 || i / 32 == 1) return;
  if (i == 68) last = 77;
  __syncthreads();
  out[i] = make_int4(count, all, any, last);
}

KERNEL hand_over(int *out) {
  __shared__ int box[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x >= 64) {
    box[lane] = lane * lane;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = box[31 - lane];
  }
}

KERNEL exchanges(unsigned *out) {
  int i = threadIdx.x, same;
  unsigned *row = out + 14 * i;
  *row++ = __shfl_sync(ALL, i, 5, 8);
  *row++ = __shfl_up_sync(ALL, i, 3, 16);
  *row++ = __shfl_down_sync(ALL, i, 3);
  *row++ = __shfl_xor_sync(ALL, i * 0.5, 9) * 2;
  *row++ = __ballot_sync(ALL, i % 3 == 0);
  *row++ = __all_sync(ALL, i < 40) + 2 * __any_sync(ALL, i == 40) + 4 * __uni_sync(ALL, i < 40);
  *row++ = __match_any_sync(ALL, i % 5);
  *row++ = __match_all_sync(ALL, i < 40, &same);
  *row++ = same;
  *row++ = __reduce_add_sync(ALL, i);
  *row++ = __reduce_min_sync(ALL, i - 9);
  *row++ = __reduce_max_sync(ALL, (unsigned)(i - 9));
  *row++ = i % 2 ? __reduce_or_sync(0xaaaaaaaa, i) : __reduce_xor_sync(0x55555555, i * i);
  *row++ = cg::reduce(cg::tiled_partition<4>(cg::this_thread_block()), i, cg::plus<int>());
}

// A tile wider than a warp needs scratch space, which the driver must provide.
KERNEL wide_tiles(int *out) {
  int i = threadIdx.x;
  out[i] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), i, cg::plus<int>());
}

KERNEL active_lanes(unsigned *inside, unsigned *after) {
  int i = threadIdx.x;
  if (i % 4 == 1) inside[i] = __activemask();
  __syncwarp(i < 32 ? ALL : 0xff);
  after[i] = __activemask();
}

// One atomic for all the lanes that got here together.
KERNEL compact(int *count, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, first;
  if (i % 7 > 2) return;
  cg::coalesced_group group = cg::coalesced_threads();
  if (group.thread_rank() == 0) first = atomicAdd(count, group.size());
  out[group.shfl(first, 0) + group.thread_rank()] = i;
}

KERNEL sum_in_step(const int *in, int *out) {
  __shared__ volatile int sums[64];
  int i = threadIdx.x;
  sums[i] = in[i];
  sums[i + 32] = in[i + 32];
  for (int distance = 32; distance; distance /= 2) sums[i] = sums[i] + sums[i + distance];
  if (i == 0) *out = sums[0];
}

struct Tally {
  unsigned long long sum;
  double real;
  float single;
  int low, high, bits, swapped;
  unsigned wrapped, bins[8];
};

KERNEL atomics(Tally *tally) {
  __shared__ unsigned bins[8];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < 8) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[i * i % 8], 1);
  atomicAdd(&tally->sum, (unsigned long long)i << 20);
  atomicAdd(&tally->real, i * 0.5);
  atomicAdd(&tally->single, 0.25f);
  atomicMin(&tally->low, 100 - i);
  atomicMax(&tally->high, i % 1000);
  atomicXor(&tally->bits, i * 31);
  atomicInc(&tally->wrapped, 99);
  for (int seen = 0, old; (old = atomicCAS(&tally->swapped, seen, seen + 3)) != seen;) seen = old;
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&tally->bins[threadIdx.x], bins[threadIdx.x]);
}

KERNEL locked_sum(int *lock, volatile int *sum) {
  while (atomicCAS(lock, 0, 1)) continue;
  __threadfence();
  for (int i = 0; i < 40; i++) *sum = *sum + 1;
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL last_thread_first(int *order) {
  __shared__ volatile int turn;
  if (threadIdx.x == 0) turn = blockDim.x - 1;
  __syncthreads();
  while (turn != threadIdx.x) continue;
  order[1 + atomicAdd(order, 1)] = threadIdx.x;
  __threadfence_block();
  turn = threadIdx.x - 1;
}

KERNEL wait_for_all_blocks(int *arrived, int *seen) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*(volatile int *)arrived < gridDim.x) __nanosleep(100);
  }
  __syncthreads();
  seen[blockIdx.x] = *(volatile int *)arrived;
}
