#pragma once
#include "common.h"

/* Take a lock or a semaphore for the code at `caller`, and return an error number. The deadline may be NULL. */
int locks_take(enum kind kind, void *lock, clockid_t clock, const struct timespec *deadline, const void *caller);
