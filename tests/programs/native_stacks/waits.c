// Each thread is named after the wait in which it stays.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER, alone = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static pthread_once_t setup = PTHREAD_ONCE_INIT;
static pthread_barrier_t meeting;
static sem_t slots;
static volatile int done;

static pthread_t start(const char *name, void *(*work)(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
  pthread_setname_np(thread, name);
  return thread;
}

static void *lock_table(void *none) { pthread_mutex_lock(&table); done++; return none; }
static void *read_written(void *none) { pthread_rwlock_rdlock(&written); done++; return none; }
static void *write_shared(void *none) { pthread_rwlock_wrlock(&shared); done++; return none; }
static void *take_slot(void *none) { sem_wait(&slots); done++; return none; }
static void *meet(void *none) { pthread_barrier_wait(&meeting); done++; return none; }
static void *set_up_too(void *none) { pthread_once(&setup, abort); done++; return none; }
static void *await_ready(void *none) {
  pthread_mutex_lock(&alone);
  while (!done) pthread_cond_wait(&ready, &alone);
  return none;
}

static void set_up(void) { pthread_join(start("once", set_up_too), 0); done++; }

void run(void) {
  sem_init(&slots, 0, 0);
  pthread_barrier_init(&meeting, 0, 2);
  pthread_mutex_lock(&table);
  pthread_rwlock_wrlock(&written);
  pthread_rwlock_rdlock(&shared);
  start("mutex", lock_table);
  start("read_lock", read_written);
  start("write_lock", write_shared);
  start("semaphore", take_slot);
  start("barrier", meet);
  start("condition", await_ready);
  pthread_once(&setup, set_up);
  done++;
}

// A reader asks for the write side. Once there has been another thread, that one may be the reader.
void upgrade(void) { pthread_rwlock_rdlock(&shared); write_shared(0); }
static void *read_and_leave(void *none) { pthread_rwlock_rdlock(&shared); return none; }
void write_after_a_reader(void) { pthread_join(start("reader", read_and_leave), 0); write_shared(0); }

void lock_after_a_leaver(void) { pthread_join(start("leaver", lock_table), 0); lock_table(0); }

static void *spin(void *none) { while (!done) {} return none; }
void join_a_spinner(void) { pthread_join(start("spinner", spin), 0); }

static int *volatile nowhere;
static void (*volatile no_hook)(void);
static inline __attribute__((always_inline)) void store(void) { *nowhere = 1; }
static void *write_nowhere(void *none) { store(); return none; }
void crash_on_a_thread(void) { pthread_join(start("writer", write_nowhere), 0); }
void call_nothing(void) { no_hook(); done++; }
void give_up(void) { abort(); }
