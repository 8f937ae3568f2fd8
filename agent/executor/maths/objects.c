#include "objects.h"

#include <stdlib.h>

#include "maths_tables.h"
#include "process.h"
#include "replay.h"

// Past these, drawing a generator's numbers again would take minutes, or its history too much memory.
#define MOST_RUNS 100000
#define MOST_DRAWN (4ULL << 40)
#define COST_OF_A_DRAW (1 << 20)

Deed *oldest_deed;

static Deed *newest_deed;
static Ranges objects;

#define EACH_HANDLE(call, argument, handle)                                                              \
  EACH_ARGUMENT(call, argument, bytes_)                                                                  \
  for (size_t count_, i_ = 0, *handle = (size_t *)maths_handles(argument, bytes_, &count_); i_ < count_; \
       i_++, handle++)                                                                                   \
    if (*handle)

MathsObject *object_find(uint64_t handle) { return ranges_at(&objects, handle); }

static void append(Deed ***list, unsigned *count, Deed *deed) {
  *list = grown(*list, *count, sizeof deed);
  (*list)[(*count)++] = deed;
  deed->users++;
}

// A generator's deeds form a long chain, through the last need of each.
void deed_release(Deed *deed) {
  for (Deed *next; deed && !--deed->users; deed = next) {
    for (unsigned i = 0; i + 1 < deed->need_count; i++) deed_release(deed->needs[i]);
    next = deed->need_count ? deed->needs[deed->need_count - 1] : NULL;
    *(deed->older ? &deed->older->newer : &oldest_deed) = deed->newer;
    *(deed->newer ? &deed->newer->older : &newest_deed) = deed->older;
    free(deed->needs);
    free(deed->farewell);
    free(deed->call);
    free(deed);
  }
}

static void forget_settings(MathsObject *object) {
  while (object->setting_count) deed_release(object->settings[--object->setting_count]);
}

void object_remove(MathsObject *object) {
  ranges_remove(&objects, &object->handle);
  forget_settings(object);
  deed_release(object->creation);
  free(object->settings);
  free(object->lent);
  free(object);
}

static bool has_argument(const MathsCall *call, MathsRole role, MathsEffect effect) {
  for (int i = 0; i < call->count; i++)
    if (call->arguments[i].role == role && call->arguments[i].effect == effect) return true;
  return false;
}

bool is_draw(const MathsCall *call) { return has_argument(call, ROLE_OBJECT, EFFECT_ADVANCES); }

bool sets_stream(const Deed *deed) { return has_argument(deed->call, ROLE_STREAM, EFFECT_NONE); }

static bool replaces(const Deed *deed, const Deed *earlier) {
  if (is_draw(deed->call)) return is_draw(earlier->call);
  return deed->call->replayed_as == earlier->call->replayed_as && deed->call->key == earlier->call->key;
}

static void note_needs(Deed *deed, const MathsObject *object, MathsEffect effect) {
  append(&deed->needs, &deed->need_count, object->creation);
  if (effect == EFFECT_SETS) return;
  if (object->spoiled_by) deed->spoiled_by = object->spoiled_by;
  for (unsigned i = 0; i < object->setting_count; i++) {
    Deed *setting = object->settings[i];
    bool is_needless = effect == EFFECT_ADVANCES ? is_draw(setting->call) || sets_stream(setting)
                                                 : effect && setting->call->function == deed->call->function;
    if (!is_needless) append(&deed->needs, &deed->need_count, setting);
  }
}

Deed *deed_add(const MathsCall *call, size_t size, uint64_t times) {
  Deed *deed = allocate(sizeof *deed);
  *deed = (Deed){.older = newest_deed, .users = 1, .times = times, .size = size, .call = copy_of(call, size)};
  *(newest_deed ? &newest_deed->newer : &oldest_deed) = deed;
  newest_deed = deed;
  EACH_HANDLE(call, argument, handle) note_needs(deed, object_find(*handle), argument->effect);
  return deed;
}

static void keep_setting(MathsObject *object, Deed *deed) {
  unsigned kept = 0;
  for (unsigned i = 0; i < object->setting_count; i++)
    if (replaces(deed, object->settings[i]))
      deed_release(object->settings[i]);
    else
      object->settings[kept++] = object->settings[i];
  object->setting_count = kept;
  append(&object->settings, &object->setting_count, deed);
}

static bool draws_alike(const MathsCall *one, const MathsCall *other) {
  if (one->function != other->function || one->count != other->count) return false;
  for (int i = 0; i < one->count; i++)
    if (one->arguments[i].role != ROLE_DEVICE && one->arguments[i].value != other->arguments[i].value)
      return false;
  return true;
}

static void note_draw(MathsObject *generator, const MathsCall *call, size_t size, uint64_t times) {
  Deed *last = NULL, *deed;
  bool is_unchanged = false;
  if (generator->spoiled_by) return;
  for (unsigned i = 0; i < generator->setting_count; i++) {
    Deed *setting = generator->settings[i];
    if (!sets_stream(setting) && (is_unchanged = is_draw(setting->call))) last = setting;
  }
  if (is_unchanged && draws_alike(last->call, call)) {
    (deed = last)->times += times;
  } else {
    deed = deed_add(call, size, times);
    if (last)
      append(&deed->needs, &deed->need_count, last), deed->runs = last->runs, deed->drawn = last->drawn;
    deed->runs++;
    keep_setting(generator, deed);
    deed_release(deed);
  }
  deed->drawn += times * (call->key + COST_OF_A_DRAW);
  if (deed->runs <= MOST_RUNS && deed->drawn <= MOST_DRAWN) return;
  generator->spoiled_by = maths_functions[call->function];
  forget_settings(generator);
}

static void create(uint64_t handle, void *real, Deed *deed) {
  MathsObject *object = allocate(sizeof *object);
  *object = (MathsObject){{handle, 1}, real, .creation = deed};
  deed->users++;
  if (!ranges_add(&objects, &object->handle)) fatal("its executor got a bad record: an object cannot be new");
}

static void destroy(MathsObject *object, const MathsCall *call, size_t size) {
  Deed *creation = object->creation;
  if (maths_farewells(creation)) send_gpReplayMaths(maths_farewells(creation), call, size, 1);
  forget_settings(object);
  if (creation->users > 1) creation->farewell = copy_of(call, creation->farewell_size = size);
  object_remove(object);
}

void objects_note(const MathsCall *call, size_t size, uint64_t times, void *created) {
  Deed *deed = NULL;
  uint64_t new_handle = call->recording;
  EACH_HANDLE(call, argument, handle) {
    MathsObject *object = object_find(*handle);
    if (argument->effect == EFFECT_DESTROYS) return destroy(object, call, size);
    if (argument->effect == EFFECT_ADVANCES) return note_draw(object, call, size, times);
    if (argument->effect == EFFECT_SPOILS) object->spoiled_by = maths_functions[call->function];
    if (argument->effect == EFFECT_SETS || argument->effect == EFFECT_BUILDS)
      keep_setting(object, deed = deed ?: deed_add(call, size, 1));
  }
  for (int i = 0; i < call->count; i++)
    if (call->arguments[i].role == ROLE_NEW_OBJECT) new_handle = call->arguments[i].value;
  if (new_handle) create(new_handle, created, deed = deed ?: deed_add(call, size, 1));
  deed_release(deed);
}

static void look_for_spoiled(const Range *handle, void *found) {
  const char *by = ((const MathsObject *)handle)->spoiled_by;
  if (by) *(const char **)found = by;
}

const char *objects_spoiled_by(void) {
  const char *found = NULL;
  ranges_each(&objects, look_for_spoiled, &found);
  for (const Deed *deed = oldest_deed; deed && !found; deed = deed->newer) found = deed->spoiled_by;
  return found;
}
