// Read before every source file. Declares what the sources use and glibc 2.28 lacks; this folder defines it.
#pragma once
#include <features.h>

#if !__GLIBC_PREREQ(2, 31)
#include <pthread.h>
#include <search.h>

void twalk_r(const void *root, void (*action)(const void *, VISIT, void *), void *closure);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
#endif

// From 2.38, strtol and scanf would get new names, only so that they can read numbers in base 2.
#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0
