/* In a search, two signals are ours. The program can neither block them nor take them away. */
#pragma once
#include <signal.h>

#include "common.h"

bool signals_take(int number, void (*handler)(int, siginfo_t *, void *));
void signals_pass_on_a_trap(int number, siginfo_t *information, void *context); /* one of the program's own */
