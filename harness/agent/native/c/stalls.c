#include "stalls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>

#include "control.h"
#include "processor.h"
#include "signals.h"
#include "traps.h"

#define NUDGE (SIGRTMAX - 5) /* The agent has those above. */
#define MOST_NUDGES 100      /* at a thread that keeps the GIL, after which it gives way whatever it does */

EXPORT pid_t harness_native_runner; /* the thread that has the turn, which the scheduler keeps up to date */

static PER_THREAD int nudges, waits_for_the_gil;

static bool has_waited_at_a_futex(void *context) {
    long arguments[4];
    if (processor_coming_call(context, arguments) != SYS_futex) return false;
    int command = arguments[1] & FUTEX_CMD_MASK;
    if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || arguments[3]) return false;
    const uint32_t *word = (uint32_t *)arguments[0], value = (uint32_t)arguments[2];
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) == value) control_wait(processor_place(context), word, value, FOR_EVER);
    return true;
}

static void on_nudge(int number, siginfo_t *information, void *context) {
    (void)number, (void)information;
    const void *place = processor_place(context);
    if (!place || is_inside || !is_controlled() || traps_are_under_way()) return;
    long arguments[4];
    bool is_in_the_kernel = processor_coming_call(context, arguments) >= 0 || processor_was_interrupted(context);
    /* In the C library it may hold the allocator's lock, but not while it waits. */
    if (author_of(place) != LIBRARY && !(is_in_the_kernel && holds_the_gil())) return;
    if (has_waited_at_a_futex(context)) return;
    if (holds_the_gil() && (is_in_the_kernel || ++nudges % MOST_NUDGES == 0)) control_step(SPINS, place, NULL);
    else if (!is_in_the_kernel) traps_look_for_a_spin(context);
}

EXPORT int harness_native_install_nudges(void) { return signals_take(NUDGE, on_nudge); }

EXPORT void harness_native_nudge(pid_t thread) { REAL(syscall)(SYS_tgkill, getpid(), thread, NUDGE); }

/* A signal would end most other calls early. */
static bool runs_or_would_go_on_waiting(pid_t thread) {
    char path[64], line[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    bool was_read = read(descriptor, line, sizeof line - 1) > 0;
    close(descriptor);
    long call = atol(line);
    return was_read && (line[0] == 'r' || call == SYS_futex || call == SYS_read || call == SYS_write);
}

void stalls_after_a_wait_for_the_gil(void) {
    int saved_errno = errno;
    pid_t runner = __atomic_load_n(&harness_native_runner, __ATOMIC_RELAXED);
    if (is_controlled() && runner && runner != REAL(syscall)(SYS_gettid))
        if (runs_or_would_go_on_waiting(runner) || ++waits_for_the_gil % MOST_NUDGES == 0) harness_native_nudge(runner);
    errno = saved_errno;
}
