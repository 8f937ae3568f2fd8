// twalk_r came with glibc 2.30. Its own is a little faster, so that is used wherever there is one.
#include <dlfcn.h>
#include <search.h>

typedef struct {
  void (*action)(const void *node, VISIT visit, void *closure);
  void *closure;
} Walk;

static __thread Walk current;
static __typeof__(twalk_r) *own_walk;

__attribute__((constructor)) static void find_glibcs_own(void) {
  if (!(own_walk = dlsym(RTLD_DEFAULT, "twalk_r"))) dlerror();
}

static void visit_node(const void *node, VISIT visit, int depth) {
  (void)depth;
  current.action(node, visit, current.closure);
}

void twalk_r(const void *root, void (*action)(const void *, VISIT, void *), void *closure) {
  if (own_walk) return own_walk(root, action, closure);
  Walk outer = current;  // an action may walk another tree
  current = (Walk){action, closure};
  twalk(root, visit_node);
  current = outer;
}
