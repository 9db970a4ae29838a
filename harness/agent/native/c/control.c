#include "control.h"

#include <execinfo.h>
#include <fenv.h>

#include "signals.h"

#define COUNTS (1 << 16)
#define DEEPEST 48
#define FRAMES_TO_THE_GIL 3 /* of the interpreter's, at most, if a library asks for it */
#define WORDS_OF_A_STATE 40
#define ROOM_FOR_PYTHON (48 * 1024)

typedef long (*ask_function)(int question, const void *caller, const void *object, uint32_t value, int64_t nanoseconds,
                             int has_the_gil, void **stack, int depth);

PER_THREAD bool is_foreign;

static ask_function ask;
static bool wants_stacks, has_a_gil;
static uint32_t counts[COUNTS];
static uint32_t is_gil_lent; /* A thread that has the GIL is parked, and has let go of it only for the scheduler. */
static PER_THREAD bool lacks_the_gil; /* It has gone on while that was so. */

static int (*gil_check)(void);
static void (*fetch_error)(void **, void **, void **);
static void (*restore_error)(void *, void *, void *);

static uintptr_t *(*thread_state)(void);
static int place_of_the_section; /* in a thread's state, in words */

/* Without a GIL, a thread's state points to its innermost critical section. */
static void find_the_critical_section(void) {
    void (*begin)(void *, void *) = (void (*)(void *, void *))dlsym(RTLD_DEFAULT, "PyCriticalSection_Begin");
    void (*end)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "PyCriticalSection_End");
    uintptr_t section[8];
    thread_state = (uintptr_t * (*)(void)) dlsym(RTLD_DEFAULT, "PyThreadState_Get");
    begin(section, dlsym(RTLD_DEFAULT, "_Py_EllipsisObject"));
    for (int at = 1; at < WORDS_OF_A_STATE; at++)
        if (thread_state()[at] == (uintptr_t)section) place_of_the_section = at;
    end(section);
}

/* To park the thread would suspend the section, and let others into it. The lowest bit says that it is suspended. */
static bool is_in_a_critical_section(void) {
    uintptr_t section = place_of_the_section && gil_check() ? thread_state()[place_of_the_section] : 0;
    return section && !(section & 1);
}

static const void *place_that_takes_the_gil; /* There the interpreter locks the GIL's mutex, before all else. */
static PER_THREAD bool looks_for_the_taker;

static void find_where_the_gil_is_taken(void) {
    void *(*give_up)(void) = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyEval_SaveThread");
    void (*take)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "PyEval_RestoreThread");
    void *state = give_up();
    looks_for_the_taker = true;
    take(state);
    looks_for_the_taker = false;
}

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
        if (!with_a_gil) find_the_critical_section();
    }
    if (with_a_gil && !place_that_takes_the_gil) find_where_the_gil_is_taken();
    wants_stacks = with_stacks;
    has_a_gil = with_a_gil;
    __atomic_store_n(&ask, function, __ATOMIC_RELEASE);
}

bool is_controlled(void) { return __atomic_load_n(&ask, __ATOMIC_ACQUIRE); }

bool holds_the_gil(void) { return has_a_gil && gil_check(); }

bool is_attached_without_a_gil(void) { return !has_a_gil && gil_check(); }

/* Not in a signal's handler, which may have interrupted the allocator, nor on the small stack of a coroutine. */
static bool can_run_python(void) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (signals_is_in_a_handler() || (!has_a_gil && is_in_a_critical_section())) return false;
    if (!stack_end) find_the_stack();
    return !stack_end || (stack_start + ROOM_FOR_PYTHON < here && here < stack_end);
}

long control_ask(enum question question, struct call call) {
    ask_function function = __atomic_load_n(&ask, __ATOMIC_ACQUIRE);
    if (!function || is_inside || is_foreign || (question != ENDS && !can_run_python())) return NOT_CONTROLLED;
    int saved_errno = errno, cancel_state, cancel_type;
    fenv_t floating_point;
    void *stack[DEEPEST], *error[3];
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type);
    is_inside = true;
    fegetenv(&floating_point);
    fesetenv(FE_DFL_ENV);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* The interpreter cannot be unwound. */
    bool is_attached = gil_check(), lends = has_a_gil && is_attached;
    int depth = wants_stacks && question != READS_THE_CLOCK ? backtrace(stack, DEEPEST) : 0;
    if (is_attached) fetch_error(&error[0], &error[1], &error[2]);
    if (lends) __atomic_fetch_add(&is_gil_lent, 1, __ATOMIC_RELEASE);
    long answer = function(question, call.caller, call.object, call.value, call.nanoseconds, lends, stack, depth);
    if (lends) __atomic_fetch_sub(&is_gil_lent, 1, __ATOMIC_RELEASE);
    lacks_the_gil = !is_attached && __atomic_load_n(&is_gil_lent, __ATOMIC_ACQUIRE);
    if (is_attached) restore_error(error[0], error[1], error[2]);
    pthread_setcancelstate(cancel_state, NULL);
    fesetenv(&floating_point);
    is_inside = false;
    signals_repeat();
    pthread_setcanceltype(cancel_type, NULL);
    errno = saved_errno;
    return answer;
}

bool control_step(enum question question, const void *caller, const void *object) {
    return control_ask(question, (struct call){caller, object, 0, 0}) != NOT_CONTROLLED;
}

enum answer control_wait(const void *caller, const uint32_t *word, uint32_t value, int64_t nanoseconds) {
    return (enum answer)control_ask(WAITS, (struct call){caller, word, value, nanoseconds});
}

long control_wake(const void *object) {
    long answer = control_ask(WAKES, (struct call){NULL, object, 0, 0});
    return answer == NOT_CONTROLLED ? 0 : answer - GO_ON;
}

uint32_t *releases_of(const void *object) { return &counts[((uintptr_t)object * 0x9E3779B97F4A7C15u) >> 48]; }

void count_a_release(const void *object) {
    if (is_controlled()) __atomic_fetch_add(releases_of(object), 1, __ATOMIC_RELEASE);
}

/* The library that has asked the interpreter for the GIL, if it is not the interpreter's own wish. */
static const void *who_wants_the_gil(void) {
    void *stack[2 * FRAMES_TO_THE_GIL + 1];
    int depth = backtrace(stack, sizeof stack / sizeof *stack), interpreters = 0;
    for (int at = 0; at < depth && interpreters <= FRAMES_TO_THE_GIL; at++) {
        if (author_of(stack[at]) == LIBRARY) return stack[at];
        interpreters += author_of(stack[at]) == INTERPRETER;
    }
    return NULL;
}

void control_before_a_mutex_of_the_interpreter(const void *caller) {
    if (looks_for_the_taker) place_that_takes_the_gil = caller, looks_for_the_taker = false;
    if (caller != place_that_takes_the_gil || is_inside || !has_a_gil) return;
    const void *library = is_controlled() ? who_wants_the_gil() : NULL;
    if (!library && !lacks_the_gil) return;
    control_step(TAKES_THE_GIL, library, NULL);
    lacks_the_gil = false;
    /* If the scheduler has let go, the lender must get its GIL back before we try. */
    while (!is_controlled() && __atomic_load_n(&is_gil_lent, __ATOMIC_ACQUIRE)) REAL(usleep)(100);
}
