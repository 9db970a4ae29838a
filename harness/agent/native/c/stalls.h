/* Get at a thread that waits where there is no hook: in a futex call of its own, as libgomp's are, or in a spin loop.
 *
 * It is *nudged* with a signal, whose handler looks at where it stands and puts that to the scheduler.
 */
#pragma once
#include "common.h"

/* The scheduler needs the GIL, so it can do nothing itself about a thread that waits in native code and keeps that. */
void stalls_after_a_wait_for_the_gil(void);
/* Without a GIL, the same holds for a thread that waits, a millisecond at a time, for all the others to stop. */
void stalls_after_a_wait_for_the_world(void);
