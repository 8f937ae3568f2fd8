#include "visible.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/session.h"
#include "private.h"

#define NONE (-1)
#define MOST_EARLIER 256

// gpupool/client/earlier_uuids.py has the other half.
typedef struct {
  CUuuid uuid;
  int32_t number;
} Identity;

static int numbers[MAX_VGPUS];
static _Atomic int count = NONE;  // until the choice is made, all are visible

int visible_count(void) { return count == NONE ? session.vgpu_count : count; }

int visible_number(CUdevice device) {
  if (device < 0 || device >= visible_count()) return NONE;
  return count == NONE ? device : numbers[device];
}

CUdevice device_ordinal(const Vgpu *vgpu) {
  for (CUdevice device = 0; device < count; device++)
    if (numbers[device] == vgpu->number) return device;
  return vgpu->number;
}

static bool uuid_starts_with(CUuuid uuid, const char *digits) {
  size_t length = strcspn(digits, ", ");
  char text[2 * sizeof uuid.bytes + 1], *expected = text;
  for (size_t i = 0; i < sizeof uuid.bytes; i++) sprintf(text + 2 * i, "%02x", (uint8_t)uuid.bytes[i]);
  for (size_t i = 0; i < length; i++)
    if (digits[i] != '-' && (!*expected || tolower((uint8_t)digits[i]) != *expected++)) return false;
  return expected > text;
}

static bool is_among(int number, const int *chosen, int chosen_count) {
  for (int i = 0; i < chosen_count; i++)
    if (chosen[i] == number) return true;
  return false;
}

// vGPUs may share a GPU, and so a UUID. Each mention of it then means the next of them, so the search ends
// only at one that is not taken.
static bool ends_search(Identity identity, const char *digits, int taken, int *found) {
  if (!uuid_starts_with(identity.uuid, digits)) return false;
  *found = identity.number;
  return !is_among(identity.number, numbers, taken);
}

// A script may have read a UUID before a move.
static size_t list_earlier(Identity *identities, size_t room) {
  int wrapper = session_connect();
  bool asked = session_say(wrapper, SAY_EARLIER_UUIDS, 0, -1);
  ssize_t size = asked ? TEMP_FAILURE_RETRY(read(wrapper, identities, room * sizeof *identities)) : 0;
  close(wrapper);
  return size > 0 ? size / sizeof *identities : 0;
}

static int find_uuid(const char *digits, int taken) {
  int found = NONE;
  // Only its executor knows a vGPU's UUID, so asking starts it.
  for (Identity now = {0}; now.number < session.vgpu_count; now.number++)
    if (!cuDeviceGetUuid_v2(&now.uuid, now.number) && ends_search(now, digits, taken, &found)) return found;
  Identity earlier[MOST_EARLIER];
  size_t length = list_earlier(earlier, MOST_EARLIER);
  for (size_t i = 0; i < length; i++)
    if (ends_search(earlier[i], digits, taken, &found)) break;
  return found;
}

static int named_by(const char *entry, int taken) {
  char *end;
  long number = strtol(entry, &end, 10);
  if (end > entry) return number >= 0 && number < session.vgpu_count ? number : NONE;
  entry += strspn(entry, " ");
  if (strncmp(entry, "GPU-", 4) && strncmp(entry, "CPU-", 4)) return NONE;
  int found = find_uuid(entry + 4, taken);
  if (found == NONE)
    gpupool_complain(
        "CUDA_VISIBLE_DEVICES names a GPU that this session does not have. Unset it, or use the "
        "numbers or UUIDs of `nvidia-smi -L` inside the session.");
  return found;
}

// The list ends at the first entry that names no device.
CUresult visible_choose(void) {
  const char *entry = getenv("CUDA_VISIBLE_DEVICES");
  if (!entry) return CUDA_SUCCESS;
  int taken = 0;
  for (int number; (number = named_by(entry, taken)) != NONE;) {
    if (is_among(number, numbers, taken)) return CUDA_ERROR_INVALID_DEVICE;
    numbers[taken++] = number;
    entry = strchrnul(entry, ',');
    entry += *entry == ',';
  }
  count = taken;
  return taken ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
