// Is linked to one copy of plugin.cu, and loads and unloads those that its arguments name.
#include <dlfcn.h>

#include "check.h"

extern "C" int plugin_add(int amount);

int main(int count, char **arguments) {
  int *place, found;
  EXPECT(plugin_add(1) == 101);
  CHECK(cudaMalloc(&place, sizeof *place));
  for (int round = 0; round < 3; round++) {
    for (int i = 1; i < count; i++) {
      void *library = dlopen(arguments[i], round == 1 ? RTLD_LAZY : RTLD_NOW | RTLD_DEEPBIND);
      EXPECT(library);
      auto add = (int (*)(int))dlsym(library, "plugin_add");
      auto store = (void (*)(int *, int))dlsym(library, "plugin_store");
      int before = add(0);
      if (round == 1 && i == 1) checkpoint();
      store(place, add(i) - before);
      CHECK(cudaMemcpy(&found, place, sizeof found, cudaMemcpyDeviceToHost));
      EXPECT(found == i);
      CHECK(dlclose(library));
    }
  }
  EXPECT(plugin_add(1) == 102);
  puts("ok");
}
