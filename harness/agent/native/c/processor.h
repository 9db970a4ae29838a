/* All that depends on the processor. On any but x86-64, there is no stepping, and no instruction can be read.
 *
 * A `context` is that of a signal's handler.
 */
#pragma once
#include "common.h"

enum { IS_A_WRITE = 1, IS_ATOMIC = 2, HAS_THE_GIL = 4 };

extern const bool processor_can_step;
extern const uint8_t processor_breakpoint;

const uint8_t *processor_place(const void *context); /* of the next instruction, or NULL */
void processor_go_to(void *context, const uint8_t *place);
uintptr_t processor_stack(const void *context);
uint64_t processor_state(const void *context); /* a hash of its registers */

void processor_trap_after(void *context, bool traps);

/* The number of the system call that is its next instruction, with the first four arguments; or else -1. */
long processor_coming_call(const void *context, long *arguments);
bool processor_was_interrupted(const void *context); /* Its last instruction was a system call, and a signal ended that. */
/* After that. If `argument` is 2 or 3, that one is a limit, and becomes `less` by so much, though not negative. */
void processor_call_again(void *context, long number, int argument, int less);
bool processor_is_at_a_pause(const void *context); /* the hint that a spin loop gives */

/* For a conditional jump, the two instructions that may follow. It returns how many there are. */
int processor_branches(const uint8_t *code, const uint8_t **ways);
/* The next instruction, if this one must not be stepped: a system call, or one that repeats itself. Otherwise NULL. */
const uint8_t *processor_behind_a_long_one(const uint8_t *code);

/* The address that its next instruction uses, if that is not on its stack; or else 0. It only steers the search. */
uintptr_t processor_coming_access(const void *context, int *flags);
