#include "stalls.h"

#include <linux/futex.h>
#include <signal.h>

#include "control.h"
#include "processor.h"
#include "stepping.h"

#define NUDGE (SIGRTMAX - 5) /* The agent has those above. */
#define MOST_NUDGES 100      /* in one call with the GIL, after which it gives way whatever it does */

EXPORT pid_t harness_native_runner; /* the thread that has the turn, which the scheduler keeps up to date */

static PER_THREAD int nudges;

bool stalls_wait_if_at_a_futex(void *context) {
    long arguments[4];
    if (processor_coming_call(context, arguments) != SYS_futex) return false;
    int command = arguments[1] & FUTEX_CMD_MASK;
    if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || arguments[3]) return false;
    const uint32_t *word = (uint32_t *)arguments[0], value = (uint32_t)arguments[2];
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) return false;
    const void *place = processor_place(context);
    if (control_wait(place, word, value, FOR_EVER) == NOT_CONTROLLED) return false;
    control_step(MEETS, place, word);
    return true;
}

static void on_nudge(int number, siginfo_t *information, void *context) {
    (void)number, (void)information;
    if (is_inside || !is_controlled() || stepping_is_on()) return;
    const void *place = processor_place(context);
    bool is_in_a_library = place && author_of(place) == LIBRARY;
    long arguments[4];
    bool is_in_the_kernel = processor_coming_call(context, arguments) >= 0;
    /* In the C library it may hold the allocator's lock, but not while it waits in a call that was restarted. */
    if (!is_in_a_library && !(is_in_the_kernel && holds_the_gil())) return;
    if (stalls_wait_if_at_a_futex(context)) {
        nudges = 0;
        stepping_resume_in(context);
    } else if (is_in_the_kernel || (++nudges >= MOST_NUDGES && holds_the_gil())) {
        nudges = 0;
        control_step(YIELDS, NULL, NULL);
    } else {
        stepping_look_for_a_spin(context);
    }
}

void stalls_install(void) {
    struct sigaction action = {.sa_sigaction = on_nudge, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(NUDGE, &action, NULL);
}

void stalls_allow_nudges(void) {
    sigset_t nudge;
    sigemptyset(&nudge);
    sigaddset(&nudge, NUDGE);
    pthread_sigmask(SIG_UNBLOCK, &nudge, NULL);
}

EXPORT void harness_native_nudge(pid_t thread) { REAL(syscall)(SYS_tgkill, getpid(), thread, NUDGE); }

void stalls_nudge_the_runner(void) {
    int saved_errno = errno;
    pid_t runner = __atomic_load_n(&harness_native_runner, __ATOMIC_RELAXED);
    if (runner && runner != REAL(syscall)(SYS_gettid)) harness_native_nudge(runner);
    errno = saved_errno;
}
