// Data that only pointers stored in GPU memory lead to: a list of many allocations, with function pointers.
// Runs three ways.
#include <vector>

#include "check.h"

struct Link {
  Link *next;
  long value;
  long (*weigh)(long);
};

__device__ long once(long value) { return value; }
__device__ long twice(long value) { return 2 * value; }

__global__ void push(Link **head, Link *link, long value) {
  *link = {*head, value, value % 3 ? once : twice};
  *head = link;
}

__global__ void remove_odd(Link **at) {
  while (*at)
    if ((*at)->value % 2)
      *at = (*at)->next;
    else
      at = &(*at)->next;
}

__global__ void add_up(Link **head, long *sum) {
  *sum = 0;
  for (Link *link = *head; link; link = link->next) *sum += link->weigh(link->value);
}

int main() {
  Link **head;
  long *sum, found, expected = 0;
  CHECK(cudaMalloc(&head, sizeof *head));
  CHECK(cudaMalloc(&sum, sizeof *sum));
  CHECK(cudaMemset(head, 0, sizeof *head));
  auto verify = [&] {
    add_up<<<1, 1>>>(head, sum);
    CHECK(cudaMemcpy(&found, sum, sizeof found, cudaMemcpyDeviceToHost));
    EXPECT(found == expected);
  };
  auto weight = [](long value) { return value % 3 ? value : 2 * value; };
  std::vector<Link *> links;
  auto grow = [&](int count) {
    for (int i = 0; i < count; i++) {
      Link *link;
      long value = links.size();
      CHECK(cudaMalloc(&link, value % 50 == 0 ? 3 << 20 : sizeof *link + value * 97));
      EXPECT((size_t)link % 256 == 0);
      push<<<1, 1>>>(head, link, value);
      links.push_back(link);
      expected += weight(value);
    }
  };

  grow(300);
  checkpoint();
  verify();
  remove_odd<<<1, 1>>>(head);
  for (size_t value = 1; value < links.size(); value += 2) {
    CHECK(cudaFree(links[value]));
    expected -= weight(value);
  }
  checkpoint();
  grow(200);
  checkpoint();
  verify();
  puts("ok");
}
