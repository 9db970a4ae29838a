#include "stepping.h"

#include <signal.h>
#include <sys/mman.h>

#include "control.h"
#include "processor.h"
#include "stalls.h"

#define LOG_SIZE (1 << 18)
#define MOST_OUTSIDE 20000 /* instructions in a row that are not a library's */
#define MOST_PAUSES 200    /* in a stretch, which then only spins */
#define LOOK_FOR_A_SPIN 300

struct access {
    uint64_t place, address;
    uint32_t stretch, flags;
};

/* Only the thread that has the turn is stepped. */
EXPORT struct access harness_native_log[LOG_SIZE];
EXPORT uint32_t harness_native_logged;
EXPORT uint64_t harness_native_traps;

struct order {
    long instructions; /* at most */
    long split;        /* the number of the access to stop before, or 0 */
    uint32_t stretch;  /* its number in the log, or 0 for no log */
};

static PER_THREAD struct order coming, order;
static PER_THREAD struct {
    bool is_on, looks_for_a_spin;
    int outside, pauses;
    uintptr_t stack; /* at the last instruction of a library */
    uint64_t state;  /* at the first instruction of a look for a spin */
} now;
static struct {
    uint8_t *place, byte;
    pthread_t thread;
} breakpoint;
static struct sigaction earlier_action;

bool stepping_is_on(void) { return now.is_on; }

void stepping_stop(void) { now.is_on = false; }

static bool begin(void) {
    order = coming;
    coming.instructions = 0;
    if (!order.instructions) return false;
    now = (__typeof__(now)){.is_on = true};
    return true;
}

/* To block the signal of a trap is fatal. */
static void allow_traps(void) {
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_UNBLOCK, &trap, NULL);
}

void stepping_resume(void) {
    if (!coming.instructions) return;
    allow_traps();
    if (begin()) processor_trap_from_here();
}

void stepping_resume_in(void *context) {
    if (!begin()) return;
    sigdelset(&((ucontext_t *)context)->uc_sigmask, SIGTRAP);
    processor_trap_after(context, true);
}

void stepping_look_for_a_spin(void *context) {
    if (!processor_can_step) return;
    coming = (struct order){.instructions = LOOK_FOR_A_SPIN};
    stepping_resume_in(context);
    now.looks_for_a_spin = true;
    now.state = processor_state(context);
}

static bool store_in_code(uint8_t *place, uint8_t byte) {
    uintptr_t size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)place & ~(size - 1));
    if (mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC)) return false; /* It stays so. */
    *place = byte;
    return true;
}

static void remove_the_breakpoint(void) {
    if (breakpoint.place) *breakpoint.place = breakpoint.byte;
}

/* For this thread's coming stretch. It begins at the end of this hook, or else at the start of the function `entry`. */
EXPORT int harness_native_step(long instructions, long split, uint32_t stretch, uint8_t *entry) {
    if (!processor_can_step) return false;
    coming = (struct order){instructions, split, stretch};
    if (!entry) return true;
    remove_the_breakpoint();
    allow_traps();
    breakpoint = (__typeof__(breakpoint)){entry, *entry, pthread_self()};
    if (store_in_code(entry, processor_breakpoint)) return true;
    breakpoint.place = NULL;
    coming.instructions = 0;
    return false;
}

/* A new thread or program would inherit the trap flag, and the others may block its signal. */
static bool ends_stepping(long call) {
    switch (call) {
#ifdef SYS_fork
        case SYS_fork: case SYS_vfork:
#endif
#ifdef SYS_clone3
        case SYS_clone3:
#endif
        case SYS_clone: case SYS_execve: case SYS_rt_sigprocmask: case SYS_rt_sigaction: case SYS_rt_sigreturn:
            return true;
        default: return false;
    }
}

static void look_for_a_spin(void *context) {
    if (processor_is_at_a_pause(context) || processor_state(context) == now.state) control_step(YIELDS, NULL, NULL);
}

static void look_at_an_access(void *context, const uint8_t *place) {
    int flags = 0;
    uintptr_t address = processor_coming_access(context, &flags);
    if (!address) return;
    if (order.split && !--order.split) {
        control_ask(IS_SPLIT, (struct call){place, (void *)address, (uint32_t)flags, 0});
        begin();
    }
    if (now.is_on && order.stretch && harness_native_logged < LOG_SIZE) {
        flags |= holds_the_gil() ? HAS_THE_GIL : 0;
        harness_native_log[harness_native_logged++] = (struct access){(uintptr_t)place, address, order.stretch, (uint32_t)flags};
    }
}

static void look_at_an_instruction(void *context) {
    const uint8_t *place = processor_place(context);
    long arguments[4], call = processor_coming_call(context, arguments);
    if (--order.instructions < 0 || ends_stepping(call) || !is_controlled()) {
        stepping_stop();
    } else if (author_of(place) != LIBRARY) {
        bool has_returned = now.stack && processor_stack(context) > now.stack && author_of(place) == INTERPRETER;
        if (has_returned || ++now.outside > MOST_OUTSIDE || (call == SYS_futex && !(arguments[1] & 1))) stepping_stop();
    } else if (now.looks_for_a_spin) {
        look_for_a_spin(context);
    } else if (stalls_wait_if_at_a_futex(context)) {
        begin();
    } else {
        now.outside = 0;
        now.stack = processor_stack(context);
        if (processor_is_at_a_pause(context) && ++now.pauses > MOST_PAUSES) stepping_stop();
        else look_at_an_access(context, place);
    }
}

static void on_trap(int number, siginfo_t *information, void *context) {
    int saved_errno = errno;
    const uint8_t *place = processor_place(context);
    if (information->si_code != TRAP_TRACE && breakpoint.place && place == breakpoint.place + 1) {
        remove_the_breakpoint();
        processor_go_to(context, breakpoint.place);
        if (pthread_equal(breakpoint.thread, pthread_self())) begin();
    } else if (information->si_code != TRAP_TRACE) { /* It is the program's own. */
        sigaction(number, &earlier_action, NULL);
        raise(number);
        return;
    }
    harness_native_traps++;
    if (now.is_on) look_at_an_instruction(context);
    processor_trap_after(context, now.is_on);
    errno = saved_errno;
}

void stepping_install(void) {
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (processor_can_step) sigaction(SIGTRAP, &action, &earlier_action);
}
