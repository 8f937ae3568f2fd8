#include "variables.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"
#include "memory.h"
#include "process.h"

CUresult lister_start(Departure *departure) {
  char *command[] = {getenv("GPUPOOL_PYTHON"), "-P", "-m", "gpupool.images.variables", NULL};
  int input[2] = {-1, -1}, output[2] = {-1, -1};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  bool started = command[0] && !pipe2(input, O_CLOEXEC) && !pipe2(output, O_CLOEXEC) &&
                 !posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) &&
                 !posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) &&
                 !posix_spawn(&departure->lister, command[0], &actions, NULL, command, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  departure->lister_input = fdopen(input[1], "w");
  departure->lister_output = fdopen(output[0], "r");
  if (started && departure->lister_input && departure->lister_output) return CUDA_SUCCESS;
  return refuse(departure, "its executor could not start Python, to read its modules");
}

void lister_stop(Departure *departure) {
  if (departure->lister_input) fclose(departure->lister_input);
  if (departure->lister_output) fclose(departure->lister_output);
  if (departure->lister > 0 && !kill(departure->lister, SIGKILL)) waitpid(departure->lister, NULL, 0);
}

static CUresult add_variable(Variables *variables, const Object *module, const char *name) {
  CUdeviceptr address;
  size_t size;
  CUresult result = driver.cuModuleGetGlobal_v2(&address, &size, module->real, name);
  if (result == CUDA_ERROR_NOT_FOUND) return CUDA_SUCCESS;  // it is in the code for another architecture
  TRY(result);
  variables->all = grown(variables->all, variables->count, sizeof *variables->all);
  variables->all[variables->count++] = (Variable){
      .here = {address, size}, .module = module->id, .name = strcpy(allocate(strlen(name) + 1), name)};
  return CUDA_SUCCESS;
}

// A kernel cannot have run unless it was looked up.
static bool has_function(const Object *module, const char *name) {
  for (const Object *child = module->newer; child; child = child->newer)
    if (child->parent == module && child->kind == KIND_FUNCTION &&
        !strcmp(CREATION_BYTES(child, gpFindKernel), name))
      return true;
  return false;
}

static CUresult refuse_code_addresses(Departure *departure, const char *why) {
  return refuse(departure, "it was built with -rdc or -G, and has pointers to device functions that %s", why);
}

static Variable *named(const Variables *variables, const Object *module, const char *name) {
  for (Variable *variable = variables->all; variable < variables->all + variables->count; variable++)
    if (variable->module == module->id && !strcmp(variable->name, name)) return variable;
  return NULL;
}

static CUresult add_code_pointer(Departure *departure, Variables *variables, const Object *module,
                                 char *fields) {
  uint64_t offset = strtoull(fields, &fields, 10);
  Variable *variable = *fields ? named(variables, module, fields + 1) : NULL;
  if (!variable) return refuse_code_addresses(departure, "cannot be checked at the destination");
  variable->code_pointers = grown(variable->code_pointers, variable->code_pointer_count, sizeof offset);
  variable->code_pointers[variable->code_pointer_count++] = offset;
  return CUDA_SUCCESS;
}

static char *after(char *line, const char *prefix) {
  return strncmp(line, prefix, strlen(prefix)) ? NULL : line + strlen(prefix);
}

static CUresult read_line(Departure *departure, Variables *variables, const Object *module, char *line) {
  char *rest;
  if ((rest = after(line, "variable "))) return add_variable(variables, module, rest);
  if ((rest = after(line, "code pointer "))) return add_code_pointer(departure, variables, module, rest);
  if ((rest = after(line, "uses malloc ")))
    return has_function(module, rest)
               ? refuse(departure, "its kernels use malloc, and the device's heap cannot move")
               : CUDA_SUCCESS;
  if (after(line, "launches kernels"))
    return refuse(departure, "its kernels launch kernels, and the device runtime's state cannot move");
  if (after(line, "uses code addresses"))
    return refuse_code_addresses(departure, "cannot be checked at the destination");
  if ((rest = after(line, "twins ")))
    return refuse(departure, "it was linked from files that each have a variable named %.200s", rest);
  if ((rest = after(line, "vtable "))) {
    Variable *table = named(variables, module, rest);
    if (table) table->is_vtable = true;
    return CUDA_SUCCESS;
  }
  if ((rest = after(line, "literal twins "))) {
    Variable *literal = named(variables, module, rest);
    if (literal) literal->has_twins = true;
    return CUDA_SUCCESS;
  }
  return refuse(departure, "one of its modules is %.200s", line);
}

static CUresult read_listing(Departure *departure, Variables *variables, const Object *module, char **line) {
  size_t capacity = 0;
  for (ssize_t length; (length = getline(line, &capacity, departure->lister_output)) != 1;) {
    if (length < 1) return refuse(departure, "the helper that reads its modules ended early");
    (*line)[length - 1] = 0;
    TRY(read_line(departure, variables, module, *line));
  }
  return CUDA_SUCCESS;
}

static int by_address(const void *left, const void *right) {
  const Range *a = left, *b = right;
  return (a->start > b->start) - (a->start < b->start);
}

CUresult variables_list(Departure *departure, Variables *variables) {
  for (Object *module = journal.oldest; module; module = module->newer) {
    if (module->kind != KIND_MODULE) continue;
    uint64_t size = module->creation->size - sizeof(Arguments_gpLoadModule);
    fwrite(&size, sizeof size, 1, departure->lister_input);
    fwrite(CREATION_BYTES(module, gpLoadModule), 1, size, departure->lister_input);
    fflush(departure->lister_input);
    char *line = NULL;
    CUresult result = read_listing(departure, variables, module, &line);
    free(line);
    TRY(result);
  }
  if (variables->count) qsort(variables->all, variables->count, sizeof *variables->all, by_address);
  return CUDA_SUCCESS;
}

static void leave_behind(const Range *range, void *argument) {
  Variables *variables = argument;
  variables->left_behind = grown(variables->left_behind, variables->left_behind_count, sizeof *range);
  variables->left_behind[variables->left_behind_count++] = *range;
}

static CUresult borrow(Caller *destination, const Variable *variable) {
  size_t size;
  TRY(send_gpFindVariable(destination, SCRATCH_OBJECT, variable->module, variable->name, &size));
  return size == variable->here.size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

// The destination's copy is still as its loader left it, and so tells where the functions lie there.
static CUresult compare_code_pointers(Departure *departure, const Variable *variable) {
  for (size_t i = 0; i < variable->code_pointer_count; i++) {
    uint64_t offset = variable->code_pointers[i], here, there;
    TRY(send_gpReadVariable(&departure->destination, SCRATCH_OBJECT, offset, &there, sizeof there));
    TRY(driver.cuMemcpyDtoHAsync_v2(&here, variable->here.start + offset, sizeof here, gpu.own_stream));
    if (here != there) return refuse_code_addresses(departure, "lie elsewhere at the destination");
  }
  return CUDA_SUCCESS;
}

CUresult variables_locate(Departure *departure, Variables *variables) {
  Caller *destination = &departure->destination;
  for (Variable *variable = variables->all; variable < variables->all + variables->count; variable++) {
    TRY(borrow(destination, variable));
    TRY(send_gpLocateVariable(destination, SCRATCH_OBJECT, &variable->there));
    TRY(compare_code_pointers(departure, variable));
    TRY(send_gpForgetVariable(destination, SCRATCH_OBJECT));
    if (variable->there == variable->here.start) continue;
    // Its twins cannot be found, so pointers to them cannot be looked for.
    if (variable->has_twins)
      return refuse(departure, "its linked files' literals, such as %.200s, lie elsewhere at the destination",
                    variable->name);
    leave_behind(&variable->here, variables);
  }
  if (variables->left_behind_count)
    qsort(variables->left_behind, variables->left_behind_count, sizeof(Range), by_address);
  return CUDA_SUCCESS;
}

// A pointer just past the end counts too.
static int compare_pointer(const void *pointer, const void *item) {
  uint64_t address = *(const uint64_t *)pointer;
  const Range *range = item;
  return address < range->start ? -1 : address - range->start > range->size;
}

static const Variable *variable_at(const Variables *variables, uint64_t pointer) {
  if (!variables->count) return NULL;
  const Variable *found = bsearch(&pointer, variables->all, variables->count, sizeof *found, compare_pointer);
  bool starts_next = found && found + 1 < variables->all + variables->count && found[1].here.start == pointer;
  return starts_next ? found + 1 : found;
}

CUresult variables_refuse_pointer(Departure *departure, const Variables *variables, uint64_t pointer) {
  const Variable *target = variable_at(variables, pointer);
  if (!target) return CUDA_ERROR_UNKNOWN;
  return refuse(
      departure,
      "its GPU memory holds the address of its variable %.200s, which lies elsewhere at the destination",
      target->name);
}

static bool is_left_behind(const Variables *variables, uint64_t word) {
  return variables->left_behind_count &&
         bsearch(&word, variables->left_behind, variables->left_behind_count, sizeof(Range), compare_pointer);
}

static CUresult send_contents(Departure *departure, const Variables *variables, Range range) {
  uint64_t words[MAX_INLINE_COPY / sizeof(uint64_t)];
  for (uint64_t offset = 0; offset < range.size; offset += sizeof words) {
    size_t size = range.size - offset < sizeof words ? range.size - offset : sizeof words;
    TRY(driver.cuMemcpyDtoHAsync_v2(words, range.start + offset, size, gpu.own_stream));
    // Even a pointer from the module's own initialiser stops the move: the program may have read it.
    for (size_t i = 0; i < size / sizeof *words; i++)
      if (is_left_behind(variables, words[i]))
        return variables_refuse_pointer(departure, variables, words[i]);
    TRY(send_gpUploadInline(&departure->destination, ALIAS_OF(SCRATCH_OBJECT) + offset, words, size, 0));
    departure->bytes_sent += size;
  }
  return CUDA_SUCCESS;
}

CUresult variables_send(Departure *departure, const Variables *variables) {
  for (Variable *variable = variables->all; variable < variables->all + variables->count; variable++) {
    if (variable->is_vtable) continue;
    TRY(borrow(&departure->destination, variable));
    TRY(send_contents(departure, variables, variable->here));
    TRY(send_gpForgetVariable(&departure->destination, SCRATCH_OBJECT));
  }
  return CUDA_SUCCESS;
}

void variables_free(Variables *variables) {
  for (size_t i = 0; i < variables->count; i++) {
    free(variables->all[i].name);
    free(variables->all[i].code_pointers);
  }
  free(variables->all);
  free(variables->left_behind);
}
