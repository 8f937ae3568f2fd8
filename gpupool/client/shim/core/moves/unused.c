#include "unused.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/session.h"
#include "ring.h"

#define FILE_INPUT 257

extern const char unused_blocks_source[];
__asm__(
    ".pushsection .rodata\nunused_blocks_source: .incbin "
    "\"gpupool/client/shim/core/moves/unused_blocks.py\"\n"
    ".byte 0\n.popsection");

// All of them are in Python's stable ABI.
static struct {
  int (*Py_IsInitialized)(void), (*PyGILState_Ensure)(void);
  void (*PyGILState_Release)(int), (*Py_DecRef)(void *), (*PyErr_Clear)(void);
  void *(*Py_CompileString)(const char *, const char *, int), *(*PyDict_New)(void);
  void *(*PyEval_EvalCode)(void *, void *, void *), *(*PyDict_GetItemString)(void *, const char *);
  int (*PyBytes_AsStringAndSize)(void *, char **, ssize_t *);
} python;

typedef struct {
  Unused list;
  atomic_bool is_abandoned;  // by one side, which leaves it to the other to free
} Request;

static bool find_python(void) {
#define FIND(name) (python.name = dlsym(RTLD_DEFAULT, #name))
  return FIND(Py_IsInitialized) && FIND(PyGILState_Ensure) && FIND(PyGILState_Release) && FIND(Py_DecRef) &&
         FIND(PyErr_Clear) && FIND(Py_CompileString) && FIND(PyDict_New) && FIND(PyEval_EvalCode) &&
         FIND(PyDict_GetItemString) && FIND(PyBytes_AsStringAndSize) && python.Py_IsInitialized();
}

static Unused run_script(void) {
  Unused list = {0};
  char *bytes;
  ssize_t size;
  void *code = python.Py_CompileString(unused_blocks_source, "<gpupool>", FILE_INPUT),
       *names = python.PyDict_New();
  void *outcome = code && names ? python.PyEval_EvalCode(code, names, names) : NULL;
  void *answer = outcome ? python.PyDict_GetItemString(names, "answer") : NULL;
  if (answer && !python.PyBytes_AsStringAndSize(answer, &bytes, &size) && (list.ranges = malloc(size + 1)))
    memcpy(list.ranges, bytes, size), list.count = size / sizeof(Range);
  python.PyErr_Clear();
  python.Py_DecRef(outcome), python.Py_DecRef(names), python.Py_DecRef(code);
  return list;
}

static void *ask(void *argument) {
  Request *request = argument;
  int state = python.PyGILState_Ensure();
  request->list = run_script();
  python.PyGILState_Release(state);
  if (atomic_exchange(&request->is_abandoned, true)) free(request->list.ranges), free(request);
  return NULL;
}

Unused unused_list(uint64_t patience_ns) {
  pthread_t asker;
  Request *request = find_python() ? calloc(1, sizeof *request) : NULL;
  if (!request || !start_thread(&asker, ask, request)) return free(request), (Unused){0};
  uint64_t end = monotonic_ns() + patience_ns;
  if (pthread_clockjoin_np(asker, NULL, CLOCK_MONOTONIC,
                           &(struct timespec){end / 1000000000, end % 1000000000}))
    pthread_detach(asker);
  if (!atomic_exchange(&request->is_abandoned, true)) return (Unused){0};
  Unused list = request->list;
  free(request);
  return list;
}
