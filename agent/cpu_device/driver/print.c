#include "print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "block.h"
#include "services.h"

enum { MAX_FIELD_WIDTH = 1 << 16, NO_FORMAT = -1, INTERNAL_ERROR = -2 };

// Every address comes from the kernel, so each is checked like the kernel's own accesses.
typedef struct {
  Thread *thread;
  FILE *text;
  uint64_t next_argument;
  int32_t argument_count;
  bool wild;
} Printer;

// A copy of at most `limit` characters, to be freed. NULL if they cannot be read.
static char *read_string(Thread *thread, uint64_t address, size_t limit) {
  const uint8_t *byte = NULL;
  size_t length = 0;
  for (; length < limit; length++) {
    if (!(byte = thread_bytes(thread, address + length, 1, ACCESS_READ))) return NULL;
    if (!*byte) break;
  }
  return strndup(length ? (char *)thread_bytes(thread, address, 1, ACCESS_READ) : "", length);
}

// Arguments lie one after another, each aligned to its size.
static uint64_t take_argument(Printer *printer, uint32_t size) {
  uint64_t address = align_up(printer->next_argument, size), value = 0;
  const uint8_t *bytes = thread_bytes(printer->thread, address, size, ACCESS_READ);
  if (bytes) memcpy(&value, bytes, size);
  printer->wild |= !bytes;
  printer->next_argument = address + size;
  printer->argument_count++;
  return value;
}

// Reads a width or a precision: digits, or a star for the next argument.
static int take_number(Printer *printer, const char **format) {
  long number = 0;
  if (**format == '*') {
    number = (int32_t)take_argument(printer, 4);
    ++*format;
  } else if (**format >= '0' && **format <= '9') {
    number = strtol(*format, (char **)format, 10);
  }
  return number > MAX_FIELD_WIDTH ? MAX_FIELD_WIDTH : number < -MAX_FIELD_WIDTH ? -MAX_FIELD_WIDTH : number;
}

static void print_string(Printer *printer, const char *host_format, int width, int precision) {
  uint64_t address = take_argument(printer, 8);
  char *string =
      address ? read_string(printer->thread, address, precision < 0 ? SIZE_MAX : (size_t)precision) : NULL;
  printer->wild |= address && !string;
  fprintf(printer->text, host_format, width, precision, string ? string : "(null)");
  free(string);
}

// Prints the conversion whose % is at `start`, and returns the text after it.
static const char *print_conversion(Printer *printer, const char *start) {
  const char *flags = start + 1, *at = flags + strspn(flags, "-+ #0");
  int flag_count = at - flags < 8 ? at - flags : 8;
  int width = take_number(printer, &at), precision = -1;
  if (*at == '.') {
    at++;
    precision = take_number(printer, &at);
  }
  size_t short_count = strspn(at, "h"), long_count = strspn(at + short_count, "lLzjt");
  at += short_count + long_count;
  char kind = *at, host_format[24];
  bool is_integer = kind && strchr("diouxX", kind);
  const char *size = !is_integer ? "" : long_count ? "ll" : short_count > 1 ? "hh" : short_count ? "h" : "";
  snprintf(host_format, sizeof host_format, "%%%.*s*.*%s%c", flag_count, flags, size, kind);

  FILE *text = printer->text;
  if (is_integer && long_count) {
    fprintf(text, host_format, width, precision, (long long)take_argument(printer, 8));
  } else if (is_integer || kind == 'c') {
    fprintf(text, host_format, width, precision, (int)take_argument(printer, 4));
  } else if (kind && strchr("aAeEfFgG", kind)) {
    union {
      uint64_t bits;
      double number;
    } value = {take_argument(printer, 8)};
    fprintf(text, host_format, width, precision, value.number);
  } else if (kind == 'p') {
    fprintf(text, host_format, width, precision, (void *)take_argument(printer, 8));
  } else if (kind == 's') {
    print_string(printer, host_format, width, precision);
  } else if (kind == '%') {
    fputc('%', text);
  } else {
    // Anything else, %n above all, is printed as it stands.
    fwrite(start, 1, at - start + (kind != 0), text);
  }
  return at + (kind != 0);
}

static void print_all(Printer *printer, const char *format) {
  while (*format && !printer->wild) {
    if (*format == '%')
      format = print_conversion(printer, format);
    else
      fputc(*format++, printer->text);
  }
}

int32_t print_formatted(Thread *thread, uint64_t format_address, uint64_t arguments) {
  if (!format_address) return NO_FORMAT;
  char *text = NULL;
  size_t size = 0;
  Printer printer = {.thread = thread, .text = open_memstream(&text, &size), .next_argument = arguments};
  if (!printer.text) return INTERNAL_ERROR;
  char *format = read_string(thread, format_address, SIZE_MAX);
  printer.wild = !format;
  if (format) print_all(&printer, format);
  free(format);
  // One write for the whole call, so that those of other workers cannot cut into it.
  if (fclose(printer.text) == 0 && !printer.wild) fwrite(text, 1, size, stdout);
  free(text);
  fiber_of(thread)->block->grid->printed = true;
  if (printer.wild) thread_stop(thread, CUDA_ERROR_ILLEGAL_ADDRESS);
  return printer.argument_count;
}

void print_failed_assertion(Thread *thread, uint64_t text, uint64_t file, uint32_t line, uint64_t function) {
  char *condition = read_string(thread, text, SIZE_MAX), *path = read_string(thread, file, SIZE_MAX);
  char *name = read_string(thread, function, SIZE_MAX);
  Triple block = thread->ctaid, tid = thread->tid;
  fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
          path ? path : "?", line, name ? name : "?", block.x, block.y, block.z, tid.x, tid.y, tid.z,
          condition ? condition : "?");
  fflush(stderr);
  free(condition);
  free(path);
  free(name);
  thread_stop(thread, CUDA_ERROR_ASSERT);
}
