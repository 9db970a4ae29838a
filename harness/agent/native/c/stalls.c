#include "stalls.h"

#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>

#include "control.h"
#include "processor.h"
#include "signals.h"
#include "traps.h"

#define MOST_NUDGES 100     /* at a thread that keeps the GIL, after which it gives way whatever it does */
#define SPIN_MILLISECONDS 5 /* that the scheduler lets pass for it */
#define CALLS 256
#define DEEPEST_WAIT 16 /* frames */
#define CLOCK_OF_A_THREAD 6 /* the low bits of the kernel's number for it */

EXPORT pid_t harness_native_runner; /* the thread that has the turn, which the scheduler keeps up to date */

static PER_THREAD unsigned nudges, waits_for_the_gil;
static int timer = -1;
static struct call_in_the_kernel { /* by a thread's id: the one that it was last nudged in */
    long number;
    uintptr_t stack;
    void *place;
} last_calls[CALLS];

static bool has_waited_at_a_futex(void *context) {
    long arguments[4];
    if (processor_coming_call(context, arguments) != SYS_futex) return false;
    int command = arguments[1] & FUTEX_CMD_MASK;
    if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || arguments[3]) return false;
    const uint32_t *word = (uint32_t *)arguments[0], value = (uint32_t)arguments[2];
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) == value) control_wait(processor_place(context), word, value, FOR_EVER);
    return true;
}

/* A handler ends these early whatever its flags, which the program must not see. With 0, the kernel counts down. */
static int place_of_the_milliseconds(long call) {
#ifdef __x86_64__
    if (call == SYS_poll) return 2;
    if (call == SYS_epoll_wait || call == SYS_epoll_pwait) return 3;
    if (call == SYS_select || call == SYS_pselect6 || call == SYS_ppoll) return 0;
#endif
    (void)call;
    return -1;
}

static void restart_the_call(void *context, int milliseconds_less) {
    struct call_in_the_kernel call = last_calls[REAL(syscall)(SYS_gettid) % CALLS];
    int place = place_of_the_milliseconds(call.number);
    if (place >= 0 && processor_place(context) == call.place && processor_stack(context) == call.stack)
        processor_call_again(context, call.number, place, milliseconds_less);
}

/* The interpreter, too, waits in the C library, and cannot run Python code there. */
static bool has_a_library_called(void) {
    void *stack[DEEPEST_WAIT];
    int depth = backtrace(stack, DEEPEST_WAIT), at = 0;
    while (at < depth && author_of(stack[at]) == SYSTEM) at++;
    return at < depth && author_of(stack[at]) == LIBRARY;
}

static void on_nudge(int number, siginfo_t *information, void *context) {
    (void)number;
    const void *place = processor_place(context);
    long arguments[4];
    bool was_interrupted = place && information->si_code == SI_TKILL && processor_was_interrupted(context);
    bool is_free = place && !is_inside && is_controlled() && !traps_are_under_way();
    bool is_in_the_way = is_free && (holds_the_gil() || is_attached_without_a_gil());
    if (was_interrupted) restart_the_call(context, is_in_the_way ? SPIN_MILLISECONDS : 0);
    if (!is_free) return;
    bool is_in_the_kernel = was_interrupted || processor_coming_call(context, arguments) >= 0;
    /* In the C library it may hold the allocator's lock, but not while it waits. */
    if (author_of(place) != LIBRARY && !(is_in_the_kernel && is_in_the_way && has_a_library_called())) return;
    if (has_waited_at_a_futex(context)) return;
    if (is_in_the_way && (is_in_the_kernel || ++nudges % MOST_NUDGES == 0)) control_step(SPINS, place, NULL);
    else if (!is_in_the_kernel) traps_look_for_a_spin(context);
}

static void forget_the_timer(void) { timer = -1; }

EXPORT int harness_native_install_nudges(void) {
    pthread_atfork(NULL, NULL, forget_the_timer);
    return signals_take(NUDGE, on_nudge);
}

static void replace_the_timer(int next) {
    int last = __atomic_exchange_n(&timer, next, __ATOMIC_SEQ_CST);
    if (last >= 0) REAL(syscall)(SYS_timer_delete, last);
}

/* A process that has a timer cannot be proven to hang. */
EXPORT void harness_native_withdraw_the_nudge(void) { replace_the_timer(-1); }

/* A plain signal could come just after the thread has begun a system call. That of a timer on its own clock cannot. */
static bool has_set_a_timer(pid_t thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = NUDGE};
    memcpy(&event.sigev_notify + 1, &thread, sizeof thread); /* The C libraries disagree on that field's name. */
    int made;
    if (REAL(syscall)(SYS_timer_create, (clockid_t)(~(unsigned)thread << 3 | CLOCK_OF_A_THREAD), &event, &made)) return false;
    REAL(syscall)(SYS_timer_settime, made, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    replace_the_timer(made);
    if (!is_controlled()) replace_the_timer(-1);
    return true;
}

static bool has_read_the_call(pid_t thread, char *line, size_t size) {
    snprintf(line, size, "/proc/self/task/%d/syscall", thread);
    int descriptor = open(line, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    ssize_t length = read(descriptor, line, size - 1);
    close(descriptor);
    line[length > 0 ? length : 0] = 0;
    return length > 0;
}

/* A signal would end most other calls early, so that is the last resort. */
static void nudge(pid_t thread, bool insists) {
    char line[192];
    if (!has_read_the_call(thread, line, sizeof line) || (line[0] == 'r' && has_set_a_timer(thread))) return;
    long call = atol(line);
    struct call_in_the_kernel *last = &last_calls[thread % CALLS];
    if (sscanf(line, "%*d %*s %*s %*s %*s %*s %*s %" SCNxPTR " %p", &last->stack, &last->place) == 2) last->number = call;
    bool goes_on = call == SYS_futex || call == SYS_read || call == SYS_write || place_of_the_milliseconds(call) >= 0;
    if (line[0] == 'r' || goes_on || insists) REAL(syscall)(SYS_tgkill, getpid(), thread, NUDGE);
}

EXPORT void harness_native_nudge(pid_t thread) { nudge(thread, false); }

void stalls_after_a_wait_for_the_gil(void) {
    int saved_errno = errno;
    pid_t runner = __atomic_load_n(&harness_native_runner, __ATOMIC_RELAXED);
    if (is_controlled() && runner && runner != REAL(syscall)(SYS_gettid))
        nudge(runner, ++waits_for_the_gil % MOST_NUDGES == 0);
    errno = saved_errno;
}

void stalls_after_a_wait_for_the_world(void) {
    int saved_errno = errno;
    bool is_due = is_controlled() && is_attached_without_a_gil() && ++waits_for_the_gil % SPIN_MILLISECONDS == 0;
    DIR *threads = is_due ? opendir("/proc/self/task") : NULL;
    for (struct dirent *entry; threads && (entry = readdir(threads));)
        if (atoi(entry->d_name) && atoi(entry->d_name) != REAL(syscall)(SYS_gettid)) nudge(atoi(entry->d_name), false);
    if (threads) closedir(threads);
    errno = saved_errno;
}
