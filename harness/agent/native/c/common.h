/* What all files of the preloaded library use. */
#pragma once
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef __GLIBC__
#define __GLIBC_PREREQ(major, minor) 0
#endif

#define EXPORT __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec"))) /* Any other model may allocate. */
#define CALLER __builtin_return_address(0)

/* The function that a hook stands in for. Another library's constructor may call it before ours has run. */
void *find_real(const char *name);
#define REAL(name)                                             \
    ({                                                         \
        static void *known;                                    \
        void *found = __atomic_load_n(&known, __ATOMIC_RELAXED); \
        if (!found) {                                          \
            found = find_real(#name);                          \
            __atomic_store_n(&known, found, __ATOMIC_RELAXED); \
        }                                                      \
        (__typeof__(&name))found;                              \
    })

enum author { LIBRARY, INTERPRETER, SYSTEM }; /* SYSTEM is the C library, the allocator, the unwinder and this one. */
enum author author_of(const void *code);

/* While this is set, the thread runs our own code, and its hooks do only what the real functions do. */
extern PER_THREAD bool is_inside;

static inline bool is_followed(const void *caller) { return !is_inside && author_of(caller) == LIBRARY; }

enum kind { MUTEX, READ_LOCK, WRITE_LOCK, SPIN_LOCK, CONDITION, SEMAPHORE, FUTEX, ONCE, BARRIER, THREAD };
