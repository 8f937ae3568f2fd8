// twalk_r came with glibc 2.30.
#include <search.h>

typedef struct {
  void (*action)(const void *node, VISIT visit, void *closure);
  void *closure;
} Walk;

static __thread Walk current;

static void visit_node(const void *node, VISIT visit, int depth) {
  (void)depth;
  current.action(node, visit, current.closure);
}

void twalk_r(const void *root, void (*action)(const void *, VISIT, void *), void *closure) {
  Walk outer = current;  // an action may walk another tree
  current = (Walk){action, closure};
  twalk(root, visit_node);
  current = outer;
}
