#include "signals.h"

static int ours[2], count;
static struct sigaction for_its_own_traps;

static bool is_ours(int number) { return (count > 0 && number == ours[0]) || (count > 1 && number == ours[1]); }

bool signals_take(int number, void (*handler)(int, siginfo_t *, void *)) {
    /* A trap may come in the handler of another, since that runs Python. To block its signal is fatal. */
    int flags = SA_SIGINFO | SA_RESTART | (number == SIGTRAP ? SA_NODEFER : 0);
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags};
    sigset_t just_this;
    sigemptyset(&just_this);
    sigaddset(&just_this, number);
    if (REAL(sigaction)(number, &action, number == SIGTRAP ? &for_its_own_traps : NULL)) return false;
    ours[count++] = number;
    return !REAL(pthread_sigmask)(SIG_UNBLOCK, &just_this, NULL);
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
    struct sigaction copy;
    if (!count) return REAL(sigaction)(number, action, before);
    if (action) {
        copy = *action;
        without_ours(&action->sa_mask, &copy.sa_mask);
    }
    if (number != SIGTRAP || !is_ours(number)) return REAL(sigaction)(number, action ? &copy : NULL, before);
    if (before) *before = for_its_own_traps;
    if (action) for_its_own_traps = copy;
    return 0;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    if (number != SIGTRAP || !is_ours(number)) return REAL(signal)(number, handler);
    sighandler_t before = for_its_own_traps.sa_handler;
    for_its_own_traps = (struct sigaction){.sa_handler = handler};
    return before;
}
