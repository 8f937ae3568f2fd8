// Loads and unloads the libraries that its arguments name.
#include <dlfcn.h>

#include "check.h"

struct Plugin {
  void *library;
  explicit Plugin(const char *path) : library(dlopen(path, RTLD_NOW)) { EXPECT(library); }
  int run() { return ((int (*)())dlsym(library, "plugin_run"))(); }
  void unload() { EXPECT(!dlclose(library)); }
};

__device__ int own;
__global__ void bump() { own++; }

int bumped() {
  int value;
  bump<<<1, 1>>>();
  CHECK(cudaMemcpyFromSymbol(&value, own, sizeof value));
  return value;
}

int main(int, char **arguments) {
  EXPECT(bumped() == 1);
  Plugin twos(arguments[1]), threes(arguments[2]);
  EXPECT(twos.run() == 2 && threes.run() == 3 && twos.run() == 4);
  twos.unload();
  checkpoint();
  EXPECT(threes.run() == 6 && bumped() == 2);
  Plugin again(arguments[1]);
  EXPECT(again.run() == 2);
  checkpoint();
  EXPECT(again.run() == 4 && threes.run() == 9 && bumped() == 3);
  puts("ok");  // both are still loaded at exit
}
