// Managed memory: objects built in it, pointers inside it, copies, system calls, prefetch and advice.
// Runs three ways.
#include <unistd.h>

#include <cstring>
#include <vector>

#include "check.h"

struct Managed {
  void *operator new(size_t size) {
    void *room;
    CHECK(cudaMallocManaged(&room, size));
    return room;
  }
  void operator delete(void *room) { CHECK(cudaFree(room)); }
};

struct Word : Managed {
  char *text;
  Word *next;
  int length = 0;
  Word(const char *given, Word *next) : next(next) {
    CHECK(cudaMallocManaged(&text, strlen(given) + 1));
    strcpy(text, given);
  }
  ~Word() { CHECK(cudaFree(text)); }
};

__global__ void swap_case(Word *word) {
  for (; word; word = word->next)
    for (word->length = 0; word->text[word->length]; word->length++) word->text[word->length] ^= ' ';
}

__global__ void add(int *values, int count, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;
}

static void add_to(int *values, int count, int amount, cudaStream_t stream = 0) {
  add<<<(count + 255) / 256, 256, 0, stream>>>(values, count, amount);
}

static void objects() {
  Word *words = new Word("one", new Word("Three", nullptr));
  swap_case<<<1, 1>>>(words);
  checkpoint();  // with the GPU's changes not yet seen
  CHECK(cudaDeviceSynchronize());
  EXPECT(!strcmp(words->text, "ONE") && !strcmp(words->next->text, "tHREE") && words->next->length == 5);
  words->text[1] = 'w';
  words = new Word("zero", words);
  checkpoint();  // with the host's changes not yet sent
  swap_case<<<1, 1>>>(words);
  CHECK(cudaDeviceSynchronize());
  for (Word *next; words; words = next) {
    printf("%s %d\n", words->text, words->length);
    next = words->next;
    delete words;
  }
}

// More changed pages than one answer of the executor holds.
static void many_pages() {
  const int count = 5 << 20;
  int *values;
  CHECK(cudaMallocManaged(&values, count * sizeof *values));
  for (int i = 0; i < count; i++) values[i] = i;
  add_to(values, count, 7);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < count; i++) EXPECT(values[i] == i + 7);
  // A value that comes back to what the other side last saw, and a page that becomes zeros.
  values[5000] = -1;
  add_to(values + 5000, 1, 5008);
  CHECK(cudaMemsetAsync(values + 8192, 0, 8192));
  checkpoint();
  values[0] += cudaStreamSynchronize(0);
  for (int i = 0; i < count; i++) EXPECT(values[i] == (i / 2048 == 4 ? 0 : i + 7));
  CHECK(cudaFree(values));
}

static void each_kind_of_wait() {
  int *value, *on_device, found, pipe_ends[2];
  cudaStream_t stream;
  cudaEvent_t done;
  CHECK(cudaMallocManaged(&value, 2 * sizeof *value, cudaMemAttachHost));
  CHECK(cudaMalloc(&on_device, sizeof *on_device));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaEventCreate(&done));
  CHECK(cudaStreamAttachMemAsync(stream, value));
  CHECK(cudaStreamSynchronize(stream));
  *value = 0;
  add_to(value, 1, 1, stream);
  CHECK(cudaEventRecord(done, stream));
  CHECK(cudaEventSynchronize(done));
  EXPECT((*value)++ == 1);
  add_to(value, 1, 1, stream);
  while (cudaStreamQuery(stream) == cudaErrorNotReady) usleep(100);
  EXPECT((*value)++ == 3);
  add_to(value, 1, 1, stream);
  CHECK(cudaMemcpy(&found, on_device, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT((*value)++ == 5);

  CHECK(cudaMemcpy(on_device, value, sizeof *value, cudaMemcpyHostToDevice));
  add_to(on_device, 1, 10);
  CHECK(cudaMemcpy(value + 1, on_device, sizeof *value, cudaMemcpyDeviceToHost));
  EXPECT(value[1] == 16);
  found = 40;
  CHECK(cudaMemcpy(value, &found, sizeof found, cudaMemcpyDefault));
  EXPECT(*value == 40);

  // Linux writes this one.
  EXPECT(!pipe(pipe_ends) && write(pipe_ends[1], value + 1, 4) == 4 && read(pipe_ends[0], value, 4) == 4);
  add_to(value, 1, 1, stream);
  CHECK(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDefault));
  EXPECT(found == 17);
  CHECK(cudaFree(value));
}

static int asked(cudaMemRangeAttribute attribute, const void *start, size_t size) {
  int answer;
  CHECK(cudaMemRangeGetAttribute(&answer, sizeof answer, attribute, start, size));
  return answer;
}

static void advice() {
  const size_t size = 4 << 20;
  const cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};
  int *values, *plain;
  CHECK(cudaMallocManaged(&values, size));
  CHECK(cudaMalloc(&plain, size));
  EXPECT(asked(cudaMemRangeAttributePreferredLocation, values, size) == cudaInvalidDeviceId);
  CHECK(cudaMemAdvise(values, size / 2, cudaMemAdviseSetReadMostly, gpu));
  CHECK(cudaMemAdvise(values, size, cudaMemAdviseSetPreferredLocation, host));
  CHECK(cudaMemAdvise(values, size, cudaMemAdviseSetAccessedBy, gpu));
  values[9] = 9;
  CHECK(cudaMemPrefetchAsync(values, size, gpu, 0));
  add_to(values + 9, 1, 1);
  checkpoint();
  EXPECT(asked(cudaMemRangeAttributeLastPrefetchLocation, values, size) == 0);
  CHECK(cudaMemPrefetchAsync(values, size, host, 0));
  CHECK(cudaDeviceSynchronize());
  EXPECT(values[9] == 10);
  EXPECT(asked(cudaMemRangeAttributeReadMostly, values, size / 2) == 1);
  EXPECT(asked(cudaMemRangeAttributeReadMostly, values, size) == 0);
  EXPECT(asked(cudaMemRangeAttributePreferredLocation, values, size) == cudaCpuDeviceId);
  EXPECT(asked(cudaMemRangeAttributeLastPrefetchLocation, values, size) == cudaCpuDeviceId);
  EXPECT(asked(cudaMemRangeAttributeAccessedBy, values, size) == 0);

  cudaPointerAttributes pointer;
  CHECK(cudaPointerGetAttributes(&pointer, values + 1));
  EXPECT(pointer.type == cudaMemoryTypeManaged && pointer.hostPointer == values + 1 &&
         pointer.devicePointer == values + 1);
  EXPECT_STATUS(cudaMemPrefetchAsync(plain, size, gpu, 0), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaMemAdvise(plain, size, cudaMemAdviseSetReadMostly, gpu), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaMallocManaged(&plain, size, 8), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaFree(values + 1), cudaErrorInvalidValue);
  CHECK(cudaFree(values));
}

static void after_a_reset() {
  int *value;
  for (int round = 0; round < 2; round++) {
    CHECK(cudaMallocManaged(&value, sizeof *value));
    *value = round;
    add_to(value, 1, 5);
    CHECK(cudaDeviceSynchronize());
    EXPECT(*value == round + 5);
    CHECK(cudaDeviceReset());
  }
}

int main() {
  objects();
  many_pages();
  each_kind_of_wait();
  advice();
  after_a_reset();
  puts("ok");
}
