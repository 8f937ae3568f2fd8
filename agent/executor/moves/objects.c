#include "objects.h"

#include "cargo.h"
#include "departure.h"

// The calls that destroyed what the destination has. They go first, since numbers and addresses are reused.
static Outbox farewells;

static void unsend_settings(Setting *setting) {
  for (; setting; setting = setting->next) setting->is_sent = false;
}

void objects_follow(bool follows) {
  outbox_send(&farewells, NULL, NULL);
  if (follows) return;
  unsend_settings(journal.context_settings);
  for (Object *object = journal.oldest; object; object = object->newer) {
    object->is_sent = false;
    unsend_settings(object->settings);
  }
}

static void gather_settings(Outbox *outbox, Setting *setting) {
  for (; setting; setting = setting->next) {
    if (!setting->is_sent) outbox_add(outbox, setting->record);
    setting->is_sent = true;
    departure.is_anchored |= setting->record->call == CALL_gpHoldVariable;
  }
}

void objects_gather(Outbox *outbox, bool is_last) {
  outbox_take_over(outbox, &farewells);
  gather_settings(outbox, journal.context_settings);
  for (Object *object = journal.oldest; object; object = object->newer) {
    // The call that returns staging names a stream, which the destination may never get.
    if (object->kind == KIND_TEXTURE || (is_staging(object) && !is_last)) continue;
    if (!object->is_sent) outbox_add(outbox, object->creation);
    object->is_sent = true;
    gather_settings(outbox, object->settings);
  }
}

void object_is_going(Object *object) { cargo_withdraw(object); }

void object_has_gone(Object *object, const Record *record) {
  if (object->is_sent) record_queue(&farewells.caller, record);
  journal_remove(object);
}
