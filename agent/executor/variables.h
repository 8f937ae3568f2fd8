// Module variables lie outside the window, where the driver puts them. A move carries their contents, and
// must not leave a pointer to where one used to be.
#pragma once
#include "departure.h"

typedef struct {
  Range here;
  CUdeviceptr there;
  ObjectId module;
  char *name;
  uint64_t *code_pointers;  // the offsets at which the loader put functions' absolute addresses
  size_t code_pointer_count;
  bool is_vtable;
  bool has_twins;  // constants of the same name, from other linked files
} Variable;

typedef struct {
  Variable *all;  // in order of address
  size_t count;
  // Those that the destination will not have at the same address, in order.
  Range *left_behind;
  size_t left_behind_count;
} Variables;

CUresult lister_start(Departure *departure);
void lister_stop(Departure *departure);

// All that the modules hold, whether or not the program registered them.
CUresult variables_list(Departure *departure, Variables *variables);
CUresult variables_locate(Departure *departure, Variables *variables);
CUresult variables_refuse_pointer(Departure *departure, const Variables *variables, uint64_t pointer);
CUresult variables_send(Departure *departure, const Variables *variables);
void variables_free(Variables *variables);
