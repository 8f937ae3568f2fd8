// Two ranks hand CUDA's memory to MPI: `buffers KIND CALL COUNT [KIND CALL COUNT]...`.
// A kernel writes what is sent and reads what arrived, so both must have reached the GPU.
#include <cuda.h>
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                 \
  if (call) {                                       \
    fprintf(stderr, "%s failed\n", #call), exit(1); \
  }
#define IS(text, name) (!strcmp(text, name))
#define WORLD MPI_COMM_WORLD

// to[i] = from[i] + amount, with a block for each 64 numbers
static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .global .align 4 .u32 variable[64];\n"
    ".visible .entry add(.param .u64 to, .param .u64 from, .param .u32 amount) {\n"
    "  .reg .b32 %r<4>; .reg .b64 %rd<4>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.s32 %r0, %r0, 64, %r1; mul.wide.u32 %rd0, %r0, 4;\n"
    "  ld.param.u64 %rd1, [to]; ld.param.u64 %rd2, [from]; ld.param.u32 %r2, [amount];\n"
    "  add.s64 %rd1, %rd1, %rd0; add.s64 %rd2, %rd2, %rd0;\n"
    "  ld.global.u32 %r3, [%rd2]; add.s32 %r3, %r3, %r2; st.global.u32 [%rd1], %r3;\n"
    "  ret;\n}\n";

static int rank;
static CUmodule module;
static sigjmp_buf after_fault;

// What Fortran's `use mpi` calls.
void mpi_bcast_(void *, int *, MPI_Fint *, int *, MPI_Fint *, int *) __attribute__((weak));

// Open MPI 4 has persistent collectives only by such names.
int MPIX_Allreduce_init(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info, MPI_Request *)
    __attribute__((weak));

static void add(void *to, void *from, int amount, int count) {
  CUfunction kernel;
  CHECK(cuModuleGetFunction(&kernel, module, "add"));
  CHECK(cuLaunchKernel(kernel, count / 64, 1, 1, 64, 1, 1, 0, 0, (void *[]){&to, &from, &amount}, NULL));
  CHECK(cuCtxSynchronize());
}

static void *allocate(const char *kind, size_t size) {
  CUdeviceptr address = 0;
  if (IS(kind, "device")) CHECK(cuMemAlloc(&address, size));
  if (IS(kind, "managed")) CHECK(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
  if (IS(kind, "pinned")) CHECK(cuMemAllocHost((void **)&address, size));
  if (IS(kind, "variable")) CHECK(cuModuleGetGlobal(&address, NULL, module, "variable"));
  return (void *)address;
}

static void recover(int number) { siglongjmp(after_fault, number); }

// Both ranks have i + rank in `out`. Afterwards `in` must hold i + 1 - rank, or the sum if this returns true.
static int exchange(const char *call, int *out, int *in, int count) {
  int peer = 1 - rank;
  MPI_Request requests[2];
  if (IS(call, "send")) {
    for (int turn = 0; turn < 2; turn++)
      if (turn == rank)
        MPI_Send(out, count, MPI_INT, peer, 0, WORLD);
      else
        MPI_Recv(in, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
  } else if (IS(call, "isend")) {
    MPI_Irecv(in, count, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Isend(out, count, MPI_INT, peer, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  } else if (IS(call, "bcast")) {
    for (int root = 0; root < 2; root++) MPI_Bcast(root == rank ? out : in, count, MPI_INT, root, WORLD);
  } else if (IS(call, "fortran")) {
    MPI_Fint type = MPI_Type_c2f(MPI_INT), world = MPI_Comm_c2f(WORLD);
    for (int root = 0; root < 2; root++)
      mpi_bcast_(root == rank ? out : in, &count, &type, &root, &world, &(int){0});
  } else if (IS(call, "profiled")) {
    for (int root = 0; root < 2; root++) PMPI_Bcast(root == rank ? out : in, count, MPI_INT, root, WORLD);
  } else if (IS(call, "extension")) {
    MPIX_Allreduce_init(out, in, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    return 1;
  } else if (IS(call, "alltoallv")) {
    int counts[2] = {rank * count, peer * count}, starts[2] = {0};
    MPI_Alltoallv(out, counts, starts, MPI_INT, in, counts, starts, MPI_INT, WORLD);
  } else if (IS(call, "bottom")) {
    MPI_Aint address;
    MPI_Datatype absolute;
    MPI_Get_address(in, &address);
    MPI_Type_create_hindexed(1, &count, &address, MPI_INT, &absolute);
    MPI_Type_commit(&absolute);
    int *sent = malloc(count * sizeof *sent);
    CHECK(cuMemcpy((CUdeviceptr)sent, (CUdeviceptr)out, count * sizeof *sent));
    MPI_Sendrecv(sent, count, MPI_INT, peer, 0, MPI_BOTTOM, 1, absolute, peer, 0, WORLD, MPI_STATUS_IGNORE);
  } else if (IS(call, "put")) {
    MPI_Win window;
    MPI_Win_create(in, count * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, count, MPI_INT, peer, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
  } else if (IS(call, "allreduce")) {
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
  } else {
    CHECK(!IS(call, "iallreduce"));
    MPI_Iallreduce(out, in, count, MPI_INT, MPI_SUM, WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  return strstr(call, "reduce") != NULL;
}

static void try_case(const char *kind, const char *call, int count) {
  size_t size = count * sizeof(int);
  int *out = allocate(kind, size), *in = allocate(IS(kind, "variable") ? "device" : kind, size);
  int *device = allocate("device", size), *host = malloc(size);
  if (IS(call, "empty")) {
    MPI_Sendrecv(out, 0, MPI_INT, 1 - rank, 0, in, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  } else if (IS(call, "alone")) {  // a halo exchange and a sum, with no other rank to take part
    MPI_Sendrecv(out, count, MPI_INT, MPI_PROC_NULL, 0, in, count, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, in, count, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  } else if (IS(call, "self")) {
    MPI_Sendrecv(out, count, MPI_INT, rank, 0, in, count, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
  } else if (IS(call, "catch")) {
    signal(SIGSEGV, recover);
  } else if (IS(call, "touch")) {  // faults of the program's own, in that memory and elsewhere
    if (!sigsetjmp(after_fault, 1)) CHECK(*(volatile int *)out || 1);
    if (!sigsetjmp(after_fault, 1)) CHECK(*(volatile int *)(size_t)count || 1);
  } else {
    for (int round = 0; round < 2; round++) {
      for (int i = 0; i < count; i++) host[i] = i + round;
      CHECK(cuMemcpyHtoD((CUdeviceptr)device, host, size));
      add(out, device, rank, count);
      int is_sum = exchange(call, out, in, count);
      add(device, in, 0, count);
      CHECK(cuMemcpyDtoH(host, (CUdeviceptr)device, size));
      for (int i = 0; i < count; i++) CHECK(host[i] != (is_sum ? 2 * (i + round) + 1 : i + round + 1 - rank));
    }
  }
  MPI_Barrier(WORLD);
  if (!rank) printf("%s %s %d\n", kind, call, count), fflush(stdout);
}

int main(int argc, char **argv) {
  CUcontext context;
  CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, ptx));
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  for (char **words = argv + 1; *words; words += 3) try_case(words[0], words[1], atoi(words[2]));
  MPI_Finalize();
}
