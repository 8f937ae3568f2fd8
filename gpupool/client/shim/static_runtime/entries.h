// Two ways to find the entry points of a runtime that is linked into an object.
#pragma once
#include "object_file.h"

#define MAX_ENTRIES 1024
#define FUNCTION_ALIGNMENT 16

typedef char SymbolName[64];

typedef struct {
  const char *name;
  uint8_t *code;
  size_t room;  // that may be overwritten
} Entry;

typedef struct {
  int version, major;  // the first is zero if it is not known
  int count;
  Entry entries[MAX_ENTRIES];
} Runtime;

bool find_by_symbols(const ObjectFile *file, Runtime *runtime);
// For a stripped file. cudaspec/layouts.py explains it.
bool find_by_layout(const ObjectFile *file, Runtime *runtime);
