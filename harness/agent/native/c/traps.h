/* Breakpoints in a library's code, and single steps. They reach a data race, which has no lock to stop at. */
#pragma once
#include "common.h"

enum role {
    SWITCH_POINT = 1, /* A thread takes a step of the scheduler's before this instruction. */
    LOOK_FROM_HERE = 2, /* The survey goes on here, once. */
};

bool traps_set(const void *place, enum role role); /* false if that is no code, or cannot be written */
bool traps_are_under_way(void);                    /* This thread is being stepped. */
void traps_look_for_a_spin(void *context);
