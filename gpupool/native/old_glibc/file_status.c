// Before glibc 2.33, these were linked into each program. On x86-64, struct stat is the kernel's own.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 33)
int fstat(int file, struct stat *status) { return syscall(SYS_fstat, file, status); }

int fstatat(int folder, const char *path, struct stat *status, int flags) {
  return syscall(SYS_newfstatat, folder, path, status, flags);
}

int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, 0); }

int lstat(const char *path, struct stat *status) {
  return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
#endif
