#include "clocks.h"

#include <sys/time.h>

#include "control.h"

static bool has_read(clockid_t clock, struct timespec *now) {
    if (clock == CLOCK_REALTIME_COARSE) clock = CLOCK_REALTIME;
    if (clock == CLOCK_MONOTONIC_COARSE) clock = CLOCK_MONOTONIC;
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW && clock != CLOCK_BOOTTIME)
        return false;
    long nanoseconds = control_ask(READS_THE_CLOCK, (struct call){NULL, NULL, (uint32_t)clock, 0});
    *now = (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
    return nanoseconds != NOT_CONTROLLED;
}

static bool is_virtual_for(const void *caller) { return is_controlled() && is_followed(caller); }

double seconds_until(clockid_t clock, const struct timespec *deadline) {
    struct timespec now;
    if (!deadline || (!has_read(clock, &now) && REAL(clock_gettime)(clock, &now))) return FOR_EVER;
    double seconds = (double)(deadline->tv_sec - now.tv_sec) + (double)(deadline->tv_nsec - now.tv_nsec) / 1e9;
    return seconds > 0 ? seconds + 1e-6 : 0; /* The scheduler rounds to microseconds. */
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
    return is_virtual_for(CALLER) && has_read(clock, now) ? 0 : REAL(clock_gettime)(clock, now);
}

/* The C libraries disagree on the type of its second parameter. */
EXPORT int hook_for_gettimeofday(struct timeval *now, void *zone) __asm__("gettimeofday");
int hook_for_gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    if (zone || !now || !is_virtual_for(CALLER) || !has_read(CLOCK_REALTIME, &exact))
        return REAL(gettimeofday)(now, zone);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}

EXPORT time_t time(time_t *copy) {
    struct timespec now;
    if (!is_virtual_for(CALLER) || !has_read(CLOCK_REALTIME, &now)) return REAL(time)(copy);
    if (copy) *copy = now.tv_sec;
    return now.tv_sec;
}

static bool has_slept(double seconds, const void *caller) {
    return is_virtual_for(caller) && control_ask(SLEEPS, (struct call){caller, NULL, 0, seconds}) != NOT_CONTROLLED;
}

static bool is_a_time(const struct timespec *time) {
    return time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < 1000000000;
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left) {
    return is_a_time(duration) && has_slept(seconds_of(duration), CALLER) ? 0 : REAL(nanosleep)(duration, left);
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    bool is_plain = is_virtual_for(CALLER) && is_a_time(time) && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME);
    if (is_plain && has_slept(flags & TIMER_ABSTIME ? seconds_until(clock, time) : seconds_of(time), CALLER)) return 0;
    return REAL(clock_nanosleep)(clock, flags, time, left);
}

EXPORT int usleep(useconds_t microseconds) {
    return has_slept(microseconds / 1e6, CALLER) ? 0 : REAL(usleep)(microseconds);
}

EXPORT unsigned sleep(unsigned seconds) { return has_slept(seconds, CALLER) ? 0 : REAL(sleep)(seconds); }
