/* Under the scheduler, a library's clocks show virtual time, and its sleeps pass in that.
 *
 * No hook computes with floating point, whose flags and traps are the program's.
 */
#pragma once
#include "common.h"

#define SECOND INT64_C(1000000000)
#define MOST_SECONDS 1000000000 /* A longer time counts as this one. */

static inline int64_t nanoseconds_of(const struct timespec *time) {
    return time->tv_sec < MOST_SECONDS ? time->tv_sec * SECOND + time->tv_nsec : MOST_SECONDS * SECOND;
}

static inline struct timespec time_of(int64_t nanoseconds) {
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

int64_t nanoseconds_until(clockid_t clock, const struct timespec *deadline); /* FOR_EVER if there is none */
