/* Follow a thread through a library one instruction at a time, and log which memory it uses.
 *
 * A step costs a signal, so calls of the C library and of the interpreter run at full speed, and so do the later rounds
 * of a loop. Breakpoints behind them take the survey up again. It has no influence on the schedule.
 */
#pragma once
#include "common.h"

/* Both return whether this thread is to be stepped further. */
bool survey_begin(void);
bool survey_look(void *context);
