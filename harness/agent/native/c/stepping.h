/* Run a thread one instruction at a time, to reach a data race, which has no lock to stop at.
 *
 * A *stretch* is what a thread runs from one of its steps to its next. The scheduler can ask for the accesses to memory
 * in the coming stretch to be logged, and for a switch point before one of them. Only those of a library count.
 */
#pragma once
#include "common.h"

void stepping_install(void);
bool stepping_is_on(void);
void stepping_stop(void);
void stepping_resume(void); /* at the end of a hook, if the scheduler has asked for that at its step */
void stepping_resume_in(void *context);
void stepping_look_for_a_spin(void *context);
