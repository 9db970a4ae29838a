#include "signals.h"

PER_THREAD volatile unsigned signals_handled, signals_not_restarted;

static int ours[2], count;
static struct sigaction of_the_program[NSIG];
static PER_THREAD bool may_be_in_a_handler;
static PER_THREAD int to_repeat;
#define for_its_own_traps of_the_program[SIGTRAP]

static bool is_ours(int number) { return (count > 0 && number == ours[0]) || (count > 1 && number == ours[1]); }

bool signals_take(int number, void (*handler)(int, siginfo_t *, void *)) {
    /* A trap may come in the handler of another, since that runs Python. To block its signal is fatal. */
    int flags = SA_SIGINFO | SA_RESTART | (number == SIGTRAP ? SA_NODEFER : 0);
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags};
    if (REAL(sigaction)(number, &action, number == SIGTRAP ? &for_its_own_traps : NULL)) return false;
    ours[count++] = number;
    signals_unblock_ours();
    return true;
}

void signals_unblock_ours(void) {
    sigset_t set;
    sigemptyset(&set);
    for (int at = 0; at < count; at++) sigaddset(&set, ours[at]);
    if (count) REAL(pthread_sigmask)(SIG_UNBLOCK, &set, NULL);
}

static void count_a_handler(int flags) {
    signals_handled++;
    signals_not_restarted += !(flags & SA_RESTART);
}

static void run_its_handler(int number, siginfo_t *information, void *context) {
    bool before = may_be_in_a_handler;
    count_a_handler(of_the_program[number].sa_flags);
    may_be_in_a_handler = true;
    of_the_program[number].sa_sigaction(number, information, context);
    may_be_in_a_handler = before;
}

/* A handler may end with a `siglongjmp`. That unblocks the nudge, which is blocked only in handlers. */
bool signals_is_in_a_handler(void) {
    sigset_t blocked;
    if (may_be_in_a_handler && !REAL(pthread_sigmask)(SIG_BLOCK, NULL, &blocked))
        may_be_in_a_handler = sigismember(&blocked, NUDGE);
    return may_be_in_a_handler;
}

/* These two are for a handler that is written in Python. They act, and return true, only in one of our questions. */
EXPORT int harness_native_interrupt(void) {
    if (is_inside) count_a_handler(0);
    return is_inside;
}

EXPORT int harness_native_put_off(int number) {
    if (is_inside) to_repeat = number;
    return is_inside;
}

void signals_repeat(void) {
    int number = to_repeat;
    to_repeat = 0;
    if (number) raise(number);
}

void signals_pass_on_a_trap(int number, siginfo_t *information, void *context) {
    if (for_its_own_traps.sa_handler == SIG_DFL) {
        REAL(sigaction)(number, &for_its_own_traps, NULL);
        raise(number);
    } else if (for_its_own_traps.sa_handler != SIG_IGN) {
        for_its_own_traps.sa_sigaction(number, information, context);
    }
}

static const sigset_t *without_ours(const sigset_t *given, sigset_t *copy) {
    if (!given || !count) return given;
    *copy = *given;
    for (int at = 0; at < count; at++) sigdelset(copy, ours[at]);
    return copy;
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before) {
    sigset_t copy;
    return REAL(pthread_sigmask)(how, without_ours(set, &copy), before);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before) {
    sigset_t copy;
    return REAL(sigprocmask)(how, without_ours(set, &copy), before);
}

EARLY EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    if (!count || number <= 0 || number >= NSIG) return REAL(sigaction)(number, action, before);
    struct sigaction copy, its_last = of_the_program[number];
    bool is_a_trap = number == SIGTRAP && is_ours(number);
    if (action) {
        copy = *action;
        without_ours(&action->sa_mask, &copy.sa_mask);
        bool is_a_function = copy.sa_handler != SIG_DFL && copy.sa_handler != SIG_IGN;
        if (is_a_trap || (is_a_function && author_of((void *)copy.sa_handler) == LIBRARY)) {
            of_the_program[number] = copy;
            copy.sa_sigaction = run_its_handler;
            sigaddset(&copy.sa_mask, NUDGE);
        }
    }
    if (!is_a_trap && REAL(sigaction)(number, action ? &copy : NULL, before)) return -1;
    if (before && (is_a_trap || before->sa_sigaction == run_its_handler)) *before = its_last;
    return 0;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    if (!count) return REAL(signal)(number, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    return sigaction(number, &action, &before) ? SIG_ERR : before.sa_handler;
}

#if __GLIBC_PREREQ(2, 34) /* Before, it is in a library that may not be loaded. */
static void notify(union sigval given) {
    const struct sigevent *event = given.sival_ptr;
    signals_unblock_ours();
    event->sigev_notify_function(event->sigev_value);
}

/* The C library blocks all signals in a timer's thread. The copy stays, since such a thread may outlive its timer. */
EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    struct sigevent *copy = count && event && event->sigev_notify == SIGEV_THREAD ? malloc(sizeof *copy) : NULL;
    if (!copy) return REAL(timer_create)(clock, event, timer);
    struct sigevent through_ours = *copy = *event;
    through_ours.sigev_notify_function = notify;
    through_ours.sigev_value.sival_ptr = copy;
    return REAL(timer_create)(clock, &through_ours, timer);
}
#endif
