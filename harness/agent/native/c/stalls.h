/* Get at a thread that waits where there is no hook: in a futex call of its own, as libgomp's are, or in a spin loop.
 *
 * It is *nudged* with a signal, whose handler looks at where it stands and puts that to the scheduler.
 */
#pragma once
#include "common.h"

void stalls_install(void);
void stalls_allow_nudges(void); /* on this thread, which may have been started with all signals blocked */
void stalls_nudge_the_runner(void);

/* If the thread of this context is about to wait on a futex without a time limit, it waits in the scheduler first. */
bool stalls_wait_if_at_a_futex(void *context);
