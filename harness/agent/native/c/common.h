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
#define EARLY __attribute__((no_sanitize_thread)) /* ThreadSanitizer calls it before it can watch anything. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec"))) /* Any other model may allocate. */
#define CALLER __builtin_return_address(0)

/* The function that a hook stands in for. Ours looks them all up, but another library's constructor may come first. */
struct real {
    const char *name;
    void *function;
};
void *find_real(struct real *real);
#define REAL(name)                                                                      \
    ({                                                                                  \
        static struct real real __attribute__((section("reals"), used)) = {#name, NULL}; \
        void *found = __atomic_load_n(&real.function, __ATOMIC_RELAXED);                \
        (__typeof__(&name))(found ? found : find_real(&real));                          \
    })

enum author { LIBRARY, INTERPRETER, SYSTEM }; /* SYSTEM is the C library, the allocator, the unwinder and this one. */
enum author author_of(const void *code);
/* The path of the file whose code or variable lies there, with what the loader has added to its addresses; or NULL. */
EXPORT const char *harness_native_library_at(const void *address, bool is_code, uintptr_t *bias);

/* While this is set, the thread runs our own code, and its hooks do only what the real functions do. */
extern PER_THREAD bool is_inside;

extern PER_THREAD uintptr_t stack_start, stack_end; /* of the thread's own stack, once the next has been called */
void find_the_stack(void);                          /* It may allocate. */

static inline bool is_followed(const void *caller) { return !is_inside && author_of(caller) == LIBRARY; }

/* Before a hook looks into the program's object. A crash anywhere else in this library counts as ours. */
void read_the_object(const void *object);

static inline int with_errno(int error) {
    if (error) errno = error;
    return error ? -1 : 0;
}

enum kind { MUTEX, READ_LOCK, WRITE_LOCK, SPIN_LOCK, CONDITION, SEMAPHORE, FUTEX, ONCE, BARRIER, THREAD };
