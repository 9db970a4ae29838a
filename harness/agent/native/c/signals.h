/* In a search, two signals are ours. The program can neither block them nor take them away, and we see its handlers run. */
#pragma once
#include <signal.h>

#include "common.h"

#define NUDGE (SIGRTMAX - 5) /* The agent has those above. */

/* How many handlers have run on this thread, and how many of them end even a wait that has no time limit. */
extern PER_THREAD volatile unsigned signals_handled, signals_not_restarted;

bool signals_take(int number, void (*handler)(int, siginfo_t *, void *));
void signals_unblock_ours(void);
void signals_pass_on_a_trap(int number, siginfo_t *information, void *context); /* one of the program's own */
bool signals_is_in_a_handler(void);                                            /* of a library's */
void signals_repeat(void); /* the one whose handler, written in Python, could not raise its exception in the scheduler */
