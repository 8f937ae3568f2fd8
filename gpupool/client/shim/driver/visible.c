#include "visible.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/session.h"

#define NONE (-1)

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

// Only its executor knows a vGPU's UUID, so this starts it.
static bool uuid_starts_with(CUdevice device, const char *digits, size_t length) {
  CUuuid uuid;
  char text[2 * sizeof uuid.bytes + 1], *expected = text;
  if (cuDeviceGetUuid_v2(&uuid, device)) return false;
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

// vGPUs may share a GPU, and so a UUID. Each mention of it then means the next of them.
static int named_by(const char *entry, int taken) {
  char *end;
  long number = strtol(entry, &end, 10);
  if (end > entry) return number >= 0 && number < session.vgpu_count ? number : NONE;
  entry += strspn(entry, " ");
  if (strncmp(entry, "GPU-", 4) && strncmp(entry, "CPU-", 4)) return NONE;
  int found = NONE;
  for (int each = 0; each < session.vgpu_count; each++) {
    if (!uuid_starts_with(each, entry + 4, strcspn(entry + 4, ", "))) continue;
    found = each;
    if (!is_among(each, numbers, taken)) break;
  }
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
