#include "traps.h"

#include <signal.h>
#include <sys/mman.h>

#include "control.h"
#include "processor.h"
#include "signals.h"
#include "survey.h"

#define CAPACITY (1 << 16)
#define MOST_PROBES 64
#define LOOK_FOR_A_SPIN 48 /* instructions */

/* None is ever taken out of the table, since another thread may have run into it just before. */
static struct breakpoint {
    uint8_t *place, byte, roles;
} breakpoints[CAPACITY];

static PER_THREAD struct {
    struct breakpoint *lifted; /* It runs the real instruction there. */
    bool is_surveyed;
    int spin_steps_left;
    uint64_t spin_state;
} self;

/* Its entry, or else a free one; or NULL. */
static struct breakpoint *entry_for(const void *place) {
    for (uintptr_t probe = 0; probe < MOST_PROBES; probe++) {
        struct breakpoint *entry = &breakpoints[((uintptr_t)place / 4 + probe * probe) % CAPACITY];
        if (entry->place == place || !entry->place) return entry;
    }
    return NULL;
}

static void put_in_place(struct breakpoint *breakpoint) {
    *breakpoint->place = breakpoint->roles ? processor_breakpoint : breakpoint->byte;
}

static bool make_writable(const void *place) {
    uintptr_t size = (uintptr_t)sysconf(_SC_PAGESIZE), bias;
    if (author_of(place) != LIBRARY || !harness_native_library_at(place, true, &bias)) return false;
    return !mprotect((void *)((uintptr_t)place & ~(size - 1)), size, PROT_READ | PROT_WRITE | PROT_EXEC);
}

bool traps_set(const void *place, enum role role) {
    struct breakpoint *entry = processor_can_step ? entry_for(place) : NULL;
    if (!entry) return false;
    if (!entry->roles) { /* Another library may have been loaded to that address since. */
        if (!make_writable(place) || *(uint8_t *)place == processor_breakpoint) return false;
        *entry = (struct breakpoint){(uint8_t *)place, *(uint8_t *)place, 0};
    }
    entry->roles |= role;
    put_in_place(entry);
    return true;
}

EXPORT int harness_native_set_trap(const void *place, int role) { return traps_set(place, role); }

EXPORT void harness_native_remove_trap(const void *place, int role) {
    struct breakpoint *entry = entry_for(place);
    uintptr_t bias;
    if (!entry || !(entry->roles & role)) return;
    entry->roles &= (uint8_t)~role;
    if (harness_native_library_at(place, true, &bias) && *entry->place == processor_breakpoint) put_in_place(entry);
}

/* As the library has it. */
EXPORT int harness_native_byte_at(const uint8_t *place) {
    struct breakpoint *entry = entry_for(place);
    return entry && entry->roles ? entry->byte : *place;
}

bool traps_are_under_way(void) { return self.lifted || self.is_surveyed || self.spin_steps_left; }

void traps_look_for_a_spin(void *context) {
    if (!processor_can_step) return;
    self.spin_steps_left = LOOK_FOR_A_SPIN;
    self.spin_state = processor_state(context);
    processor_trap_after(context, true);
}

/* A loop that gives the processor a hint, or comes round with all its registers as they were, waits for another. */
static void look_for_a_spin(void *context) {
    long arguments[4];
    self.spin_steps_left--;
    if (author_of(processor_place(context)) != LIBRARY || processor_coming_call(context, arguments) >= 0) {
        self.spin_steps_left = 0;
    } else if (processor_is_at_a_pause(context) || processor_state(context) == self.spin_state) {
        self.spin_steps_left = 0;
        control_step(SPINS, processor_place(context), NULL);
    }
}

static void on_breakpoint(struct breakpoint *breakpoint, void *context) {
    processor_go_to(context, breakpoint->place);
    self.spin_steps_left = 0;
    if (breakpoint->roles & LOOK_FROM_HERE && !self.is_surveyed) self.is_surveyed = survey_begin();
    breakpoint->roles &= (uint8_t)~LOOK_FROM_HERE;
    *breakpoint->place = breakpoint->byte;
    if (!breakpoint->roles) return;
    int flags = 0;
    uintptr_t address = processor_coming_access(context, &flags);
    put_in_place(breakpoint); /* The others may come here meanwhile. */
    __typeof__(self) before = self;
    self.is_surveyed = false;
    control_ask(ACCESSES, (struct call){breakpoint->place, (void *)address, (uint32_t)flags, 0});
    self = before;
    *breakpoint->place = breakpoint->byte;
    if (breakpoint->roles) self.lifted = breakpoint;
}

static void on_trap(int number, siginfo_t *information, void *context) {
    int saved_errno = errno;
    const uint8_t *place = processor_place(context);
    struct breakpoint *breakpoint = information->si_code == SI_KERNEL ? entry_for(place - 1) : NULL;
    if (self.lifted) put_in_place(self.lifted);
    self.lifted = NULL;
    if (breakpoint && breakpoint->place) {
        on_breakpoint(breakpoint, context);
    } else if (information->si_code != TRAP_TRACE) {
        signals_pass_on_a_trap(number, information, context);
        return;
    } else if (self.spin_steps_left) {
        look_for_a_spin(context);
    }
    if (self.is_surveyed && *processor_place(context) != processor_breakpoint) self.is_surveyed = survey_look(context);
    processor_trap_after(context, traps_are_under_way());
    errno = saved_errno;
}

/* Return whether there can be breakpoints and single steps here. */
EXPORT int harness_native_install_traps(void) { return processor_can_step && signals_take(SIGTRAP, on_trap); }
