#include "clocks.h"

#include <sys/time.h>

#include "control.h"
#include "signals.h"

static bool has_read(clockid_t clock, struct timespec *now) {
    if (clock == CLOCK_REALTIME_COARSE) clock = CLOCK_REALTIME;
    if (clock == CLOCK_MONOTONIC_COARSE) clock = CLOCK_MONOTONIC;
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW && clock != CLOCK_BOOTTIME)
        return false;
    long nanoseconds = control_ask(READS_THE_CLOCK, (struct call){NULL, NULL, (uint32_t)clock, 0});
    *now = time_of(nanoseconds);
    return nanoseconds != NOT_CONTROLLED;
}

static bool is_virtual_for(const void *caller) { return is_controlled() && is_followed(caller); }

int64_t nanoseconds_until(clockid_t clock, const struct timespec *deadline) {
    struct timespec now;
    if (!deadline || (!has_read(clock, &now) && REAL(clock_gettime)(clock, &now))) return FOR_EVER;
    if (deadline->tv_sec < now.tv_sec) return 0;
    int64_t left = nanoseconds_of(&(struct timespec){deadline->tv_sec - now.tv_sec, deadline->tv_nsec - now.tv_nsec});
    return left > 0 ? left + 1000 : 0; /* The scheduler rounds to microseconds. */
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

/* Return 0 or EINTR, or else -1 if the sleep must be a real one. */
static int sleep_in_turn(int64_t nanoseconds, struct timespec *left, const void *caller) {
    unsigned before = signals_handled;
    if (!is_virtual_for(caller)) return -1;
    do {
        pthread_testcancel();
        long answer = control_ask(SLEEPS, (struct call){caller, NULL, 0, nanoseconds});
        if (answer == NOT_CONTROLLED) return -1;
        nanoseconds = answer - GO_ON;
    } while (nanoseconds > 0 && signals_handled == before);
    if (signals_handled == before) return 0;
    if (left) *left = time_of(nanoseconds);
    return EINTR;
}

static bool is_a_time(const struct timespec *time) {
    return time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left) {
    int error = is_a_time(duration) ? sleep_in_turn(nanoseconds_of(duration), left, CALLER) : -1;
    return error < 0 ? REAL(nanosleep)(duration, left) : with_errno(error);
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    int error = -1;
    if (is_virtual_for(CALLER) && is_a_time(time) && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME))
        error = flags & TIMER_ABSTIME ? sleep_in_turn(nanoseconds_until(clock, time), NULL, CALLER)
                                      : sleep_in_turn(nanoseconds_of(time), left, CALLER);
    return error < 0 ? REAL(clock_nanosleep)(clock, flags, time, left) : error;
}

EXPORT int usleep(useconds_t microseconds) {
    int error = sleep_in_turn(microseconds * INT64_C(1000), NULL, CALLER);
    return error < 0 ? REAL(usleep)(microseconds) : with_errno(error);
}

EXPORT unsigned sleep(unsigned seconds) {
    struct timespec left;
    int error = sleep_in_turn(seconds * SECOND, &left, CALLER);
    return error < 0 ? REAL(sleep)(seconds) : error ? (unsigned)left.tv_sec + !left.tv_sec : 0;
}
