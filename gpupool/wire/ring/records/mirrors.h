// What records say of mirrored memory. The executor's kernels read this too.
#pragma once

#define MIRROR_PAGE 4096
#define MIRROR_WORDS (MIRROR_PAGE / 8)

typedef struct {
  unsigned long long address;
  unsigned long long words[MIRROR_WORDS];
} MirrorPage;

// A page as the program has it, and a bit for each byte that the program has changed.
typedef struct {
  MirrorPage page;
  unsigned char changed[MIRROR_WORDS];
} MirrorChange;

#define MAX_CHANGES_IN_A_RECORD 128
#define MAX_HARVEST 4096
#define PAGES_IN_A_REPLY 3

// The pages that the GPU has changed. The rest of them wait for gpFetchChanges.
typedef struct {
  unsigned long long count;
  unsigned long long resume_at;  // zero unless there were too many
  MirrorPage first[PAGES_IN_A_REPLY];
} Harvest;
