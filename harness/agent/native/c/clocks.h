/* Under the scheduler, a library's clocks show virtual time, and its sleeps pass in that. */
#pragma once
#include "common.h"

static inline double seconds_of(const struct timespec *time) {
    return (double)time->tv_sec + (double)time->tv_nsec / 1e9;
}

double seconds_until(clockid_t clock, const struct timespec *deadline); /* FOR_EVER if there is none */
