#include "record.h"

void *record_starting(void *(*routine)(void *)) { (void)routine; return NULL; }
void record_not_started(void *start) { (void)start; }
void record_begun(void *start) { (void)start; }
void record_ended(void) {}
void record_joined(pthread_t thread) { (void)thread; }
void record_waiting(enum kind kind, const void *object) { (void)kind, (void)object; }
void record_waited(void) {}
void record_taken(enum kind kind, const void *lock) { (void)kind, (void)lock; }
void record_given_up(const void *lock) { (void)lock; }
void record_signalled(enum kind kind, const void *object) { (void)kind, (void)object; }
void harness_native_stop_recording(void) {}
