/* A correct program that goes through the hooks on several threads, for the sanitizers to watch. */
#include <assert.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 150 /* There are then more threads than the library has records. */
#define NESTED 12  /* That is more locks than a record can hold. */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, nested[NESTED];
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t done;
static int arrived, written, spun, set_ups, word;

static void set_up(void) { set_ups++; }

static void *work(void *is_the_first) {
    pthread_once(&once, set_up);
    for (int at = 0; at < NESTED; at++) pthread_mutex_lock(&nested[at]);
    for (int at = 0; at < NESTED; at++) pthread_mutex_unlock(&nested[at]);
    pthread_mutex_lock(&mutex);
    arrived++;
    pthread_cond_broadcast(&changed);
    while (arrived % THREADS) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_wrlock(&table);
    written++;
    pthread_rwlock_unlock(&table);
    pthread_rwlock_rdlock(&table);
    assert(written);
    pthread_rwlock_unlock(&table);
    pthread_spin_lock(&spin);
    spun++;
    pthread_spin_unlock(&spin);
    pthread_barrier_wait(&barrier);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    sem_post(&done);
    if (is_the_first) pthread_exit(NULL);
    return NULL;
}

int main(void) {
    pthread_spin_init(&spin, 0);
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&done, 0, 0);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        for (int at = 0; at < THREADS; at++) assert(!pthread_create(&threads[at], NULL, work, at ? NULL : &word));
        for (int at = 0; at < THREADS; at++) sem_wait(&done);
        for (int at = 0; at < THREADS; at++) assert(!pthread_join(threads[at], NULL));
    }
    assert(set_ups == 1 && written == THREADS * ROUNDS && spun == written);
    int status;
    if (!fork()) _exit(pthread_mutex_lock(&mutex));
    wait(&status);
    return status != 0;
}
