#include "control.h"

#include <execinfo.h>

#include "stalls.h"
#include "stepping.h"

#define COUNTS (1 << 16)
#define DEEPEST 48

typedef long (*ask_function)(int question, const void *caller, const void *object, uint32_t value, double seconds,
                             int has_the_gil, void **stack, int depth);

static ask_function ask;
static bool wants_stacks, has_a_gil;
static uint32_t counts[COUNTS];
static uint32_t is_gil_lent; /* A thread that has the GIL is parked, and has let go of it only for the scheduler. */

static int (*gil_check)(void);
static void (*fetch_error)(void **, void **, void **);
static void (*restore_error)(void *, void *, void *);

static void stop_in_a_child(void) {
    ask = NULL;
    is_gil_lent = 0;
}

/* With NULL, all threads go on by themselves. So does a forked child, until this is called there. */
EXPORT void harness_native_control(ask_function function, int with_stacks, int with_a_gil) {
    if (!gil_check) {
        void *first[1];
        backtrace(first, 1); /* Its first call loads code. */
        gil_check = (int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Check");
        fetch_error = (void (*)(void **, void **, void **))dlsym(RTLD_DEFAULT, "PyErr_Fetch");
        restore_error = (void (*)(void *, void *, void *))dlsym(RTLD_DEFAULT, "PyErr_Restore");
        pthread_atfork(NULL, NULL, stop_in_a_child);
        stalls_install();
        stepping_install();
    }
    wants_stacks = with_stacks;
    has_a_gil = with_a_gil;
    __atomic_store_n(&ask, function, __ATOMIC_RELEASE);
}

EXPORT int harness_native_is_library(const void *code) { return author_of(code) == LIBRARY; }

bool is_controlled(void) { return __atomic_load_n(&ask, __ATOMIC_ACQUIRE); }

bool holds_the_gil(void) { return has_a_gil && gil_check(); }

long control_ask(enum question question, struct call call) {
    ask_function function = __atomic_load_n(&ask, __ATOMIC_ACQUIRE);
    if (!function || is_inside) return NOT_CONTROLLED;
    int saved_errno = errno, cancel_state;
    void *stack[DEEPEST], *error[3];
    stepping_stop();
    is_inside = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* The interpreter cannot be unwound. */
    bool is_attached = gil_check(), lends = has_a_gil && is_attached;
    int depth = wants_stacks && question != WAITS_FOR_GIL ? backtrace(stack, DEEPEST) : 0;
    if (is_attached) fetch_error(&error[0], &error[1], &error[2]);
    if (lends) __atomic_fetch_add(&is_gil_lent, 1, __ATOMIC_RELEASE);
    long answer = function(question, call.caller, call.object, call.value, call.seconds, lends, stack, depth);
    if (lends && is_gil_lent) __atomic_fetch_sub(&is_gil_lent, 1, __ATOMIC_RELEASE);
    if (is_attached) restore_error(error[0], error[1], error[2]);
    pthread_setcancelstate(cancel_state, NULL);
    is_inside = false;
    errno = saved_errno;
    return answer;
}

bool control_step(enum question question, const void *caller, const void *object) {
    return control_ask(question, (struct call){caller, object, 0, 0}) != NOT_CONTROLLED;
}

enum answer control_wait(const void *caller, const uint32_t *word, uint32_t value, double seconds) {
    return (enum answer)control_ask(WAITS, (struct call){caller, word, value, seconds});
}

double seconds_until(clockid_t clock, const struct timespec *deadline) {
    struct timespec now;
    if (!deadline || clock_gettime(clock, &now)) return FOR_EVER;
    double seconds = (double)(deadline->tv_sec - now.tv_sec) + (double)(deadline->tv_nsec - now.tv_nsec) / 1e9;
    return seconds > 0 ? seconds : 0;
}

uint32_t *releases_of(const void *object) { return &counts[((uintptr_t)object * 0x9E3779B97F4A7C15u) >> 48]; }

void count_a_release(const void *object) {
    if (is_controlled()) __atomic_fetch_add(releases_of(object), 1, __ATOMIC_RELEASE);
}

/* The interpreter takes a mutex first. If the scheduler has let go, the lender must get its GIL back before we try. */
void control_before_taking_the_gil(void) {
    if (is_inside || !__atomic_load_n(&is_gil_lent, __ATOMIC_ACQUIRE) || gil_check()) return;
    if (control_ask(WAITS_FOR_GIL, (struct call){NULL, &is_gil_lent, 0, FOR_EVER}) == NOT_CONTROLLED) return;
    while (__atomic_load_n(&is_gil_lent, __ATOMIC_ACQUIRE)) REAL(usleep)(100);
}

/* The scheduler needs the GIL, so it can do nothing about a thread that waits in native code and keeps that. */
void control_after_a_wait_for_the_gil(void) {
    if (is_controlled()) stalls_nudge_the_runner();
}
