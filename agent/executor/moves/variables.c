#include "variables.h"

#include <stdlib.h>
#include <string.h>

#include "cargo.h"
#include "departure.h"
#include "dispatch.h"
#include "driver.h"
#include "lister.h"
#include "process.h"

// In place of what a module that is unloaded meanwhile would have answered.
#define WITHDRAWN CUDA_ERROR_NOT_FOUND

static ObjectId announced;
static const Region **targeted;

static char *text_copy(const char *text) { return copy_of(text, strlen(text) + 1); }

#define WHILE_LOADED(module, call)                            \
  ({                                                          \
    pthread_mutex_lock(&reading_lock);                        \
    CUresult loaded_ = (module)->object ? (call) : WITHDRAWN; \
    pthread_mutex_unlock(&reading_lock);                      \
    loaded_;                                                  \
  })

static CUresult add_variable(Cargo *module, const char *name) {
  CUdeviceptr address;
  size_t size;
  CUresult result =
      WHILE_LOADED(module, driver.cuModuleGetGlobal_v2(&address, &size, module->object->real, name));
  if (result == CUDA_ERROR_NOT_FOUND) return CUDA_SUCCESS;  // it is in the code for another architecture
  TRY(result);
  if (announced == MAX_OBJECTS) return refuse("it keeps loading modules");
  ObjectId id = FIRST_CARRIED_VARIABLE + announced++;
  cargo_add_region(module, (Range){address, size}, ALIAS_OF(id), false)->name = text_copy(name);
  return send_gpCarryVariable(departure.destination, id, module->id, size, name);
}

static Region *named(const Cargo *module, const char *name) {
  for (Region *variable = module->regions; variable < module->regions + module->region_count; variable++)
    if (!strcmp(variable->name, name)) return variable;
  return NULL;
}

static CUresult refuse_code_addresses(void) {
  return refuse(CODE_ADDRESSES, "cannot be checked at the destination");
}

// The destination's copy is still as its loader left it, and so tells where the functions lie there.
static CUresult expect_code_pointer(const Cargo *module, char *fields) {
  uint64_t offset = strtoull(fields, &fields, 10), pointer;
  const Region *variable = *fields ? named(module, fields + 1) : NULL;
  CUresult result =
      variable ? WHILE_LOADED(module, driver.cuMemcpyDtoHAsync_v2(&pointer, variable->here.start + offset,
                                                                  sizeof pointer, gpu.move_stream))
               : WITHDRAWN;
  if (!module->object) return CUDA_SUCCESS;
  if (result) return refuse_code_addresses();
  departure.is_anchored = true;
  return send_gpExpectCodePointer(departure.destination, variable->there + offset, pointer);
}

static char *after(char *line, const char *prefix) {
  return strncmp(line, prefix, strlen(prefix)) ? NULL : line + strlen(prefix);
}

static CUresult take_line(char *line, void *argument) {
  Cargo *module = argument;
  Region *variable;
  char *rest;
  if ((rest = after(line, "variable "))) return add_variable(module, rest);
  if ((rest = after(line, "code pointer "))) return expect_code_pointer(module, rest);
  if (after(line, "launches kernels"))
    return refuse("its kernels launch kernels, and the device runtime's state cannot move");
  if (after(line, "uses code addresses")) return refuse_code_addresses();
  if ((rest = after(line, "twins ")))
    return refuse("it was linked from files that each have a variable named %.200s", rest);
  if ((rest = after(line, "uses malloc "))) {
    module->heap_users = grown(module->heap_users, module->heap_user_count, sizeof(char *));
    module->heap_users[module->heap_user_count++] = text_copy(rest);
  } else if ((rest = after(line, "vtable "))) {
    if ((variable = named(module, rest))) free(variable->pages), variable->pages = NULL;
  } else if ((rest = after(line, "literal twins "))) {
    if ((variable = named(module, rest))) variable->has_twins = true;
  } else {
    return refuse("one of its modules is %.200s", line);
  }
  return CUDA_SUCCESS;
}

// A kernel cannot have run unless it was looked up.
static bool may_have_used_heap(void) {
  for (const Object *function = journal.oldest; function; function = function->newer) {
    const Cargo *module = function->kind == KIND_FUNCTION ? function->parent->cargo : NULL;
    for (size_t i = 0; module && i < module->heap_user_count; i++)
      if (!strcmp(CREATION_BYTES(function, gpFindKernel), module->heap_users[i])) return true;
  }
  return false;
}

CUresult variables_announce(void) {
  for (Cargo *module = first_cargo; module; module = module->next) {
    if (!module->image) continue;
    size_t head = sizeof(Arguments_gpLoadModule);
    TRY(lister_read((char *)(module->image + 1) + head, module->image->size - head, take_line, module));
    record_release(module->image);
    module->image = NULL;
  }
  pthread_mutex_lock(&state_lock);
  bool uses_heap = may_have_used_heap();
  pthread_mutex_unlock(&state_lock);
  return uses_heap ? refuse("its kernels use malloc, and the device's heap cannot move") : CUDA_SUCCESS;
}

static int by_address(const void *left, const void *right) {
  uint64_t a = (*(const Region *const *)left)->here.start, b = (*(const Region *const *)right)->here.start;
  return (a > b) - (a < b);
}

CUresult variables_list_targets(Targets *targets) {
  size_t count = 0;
  targeted = allocate((announced + 1) * sizeof *targeted);
  EACH_REGION(cargo, region) {
    if (region->name) targeted[count++] = region;
  }
  qsort(targeted, count, sizeof *targeted, by_address);
  Range *ranges = allocate(count * sizeof *ranges);
  for (size_t i = 0; i < count; i++) ranges[i] = targeted[i]->here;
  *targets = (Targets){ranges, allocate(count * sizeof(SurveyHit)), count};
  return count > MOST_TARGETS ? refuse("its modules have more than %d variables", MOST_TARGETS)
                              : CUDA_SUCCESS;
}

// Even a pointer from the module's own initialiser counts: the program may have read it. A variable's twins
// cannot be found, so pointers to them cannot be looked for.
static AnchorReason anchor_reason(const Region *variable, SurveyHit hit) {
  return variable->has_twins ? ANCHOR_TWINS
         : hit.inside        ? ANCHOR_INSIDE
         : hit.at_end        ? ANCHOR_AT_END
                             : ANCHOR_NONE;
}

CUresult variables_anchor(const Targets *targets) {
  Anchor *anchors = allocate(targets->count * sizeof *anchors);
  size_t count = 0;
  // The first that fails is named, so the most telling come first.
  for (AnchorReason reason = ANCHOR_TWINS; reason < ANCHOR_NONE; reason++)
    for (size_t i = 0; i < targets->count; i++)
      if (anchor_reason(targeted[i], targets->hits[i]) == reason)
        anchors[count++] = (Anchor){ALIASED_OBJECT(targeted[i]->there), reason, targeted[i]->here.start};
  departure.is_anchored |= count > 0;
  CUresult result = send_gpExpectAnchors(departure.destination, anchors, count * sizeof *anchors);
  free(anchors);
  return result;
}

void variables_free_targets(Targets *targets) {
  free((void *)targets->ranges);
  free(targets->hits);
  free(targeted);
}

void variables_end(void) {
  lister_stop();
  announced = 0;
}
