// From glibc 2.34, a program's start-up code leaves its constructors to glibc. An older glibc runs them
// only through a function that it is handed, which a newer one accepts too.
#if __GLIBC_PREREQ(2, 34)
typedef void Constructor(int count, char **arguments, char **environment);

extern Constructor *__init_array_start[], *__init_array_end[];
void _init(void);

int start_as_before(void *main, int count, char **arguments, Constructor *construct, void *destruct,
                    void *finish_loader, void *stack_end);
__asm__(".symver start_as_before, __libc_start_main@GLIBC_2.2.5");

static void run_constructors(int count, char **arguments, char **environment) {
  _init();
  for (Constructor **each = __init_array_start; each != __init_array_end; each++)
    (*each)(count, arguments, environment);
}

int __libc_start_main(void *main, int count, char **arguments, Constructor *construct, void *destruct,
                      void *finish_loader, void *stack_end) {
  (void)construct;
  return start_as_before(main, count, arguments, run_constructors, destruct, finish_loader, stack_end);
}
#endif
