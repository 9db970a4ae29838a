/* Each exported function is one case. Those whose names start with `correct_` return. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t requests, answers, turn, never;
static atomic_int is_stopping, is_failing;

static void *serve(void *unused) {
    for (;;) {
        sem_wait(&requests);
        if (is_failing) return unused;
        sem_post(&answers);
        if (is_stopping) return unused;
    }
}

static pthread_t start(void *(*routine)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    return thread;
}

static void ask(void) {
    sem_post(&requests);
    sem_wait(&answers);
}

void worker_gives_up(void) {
    pthread_detach(start(serve));
    is_failing = 1;
    ask();
}

void one_answer_too_many(void) {
    start(serve);
    ask();
    sem_wait(&answers);
}

void ask_in_a_child(void) {
    start(serve);
    ask();
    if (!fork()) ask();
    wait(NULL);
}

static void *take_a_turn(void *unused) {
    sem_wait(&turn);
    sem_post(&turn);
    return unused;
}

void semaphore_is_only_a_lock(void) {
    sem_init(&turn, 0, 1);
    pthread_join(start(take_a_turn), NULL);
    take_a_turn(NULL);
    sem_wait(&never);
}

void barrier_lacks_a_thread(void) {
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_barrier_wait(&barrier);
}

static pthread_barrier_t step;

static void *take_one_step(void *unused) {
    pthread_barrier_wait(&step);
    return unused;
}

void barrier_has_lost_a_thread(void) {
    pthread_barrier_init(&step, NULL, 2);
    pthread_t worker = start(take_one_step);
    take_one_step(NULL);
    pthread_join(worker, NULL);
    take_one_step(NULL);
}

static pthread_rwlock_t table;

static void *write_the_table(void *unused) {
    pthread_rwlock_wrlock(&table);
    return unused;
}

void second_read_behind_a_writer(void) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&table, &attributes);
    pthread_rwlock_rdlock(&table);
    start(write_the_table);
    while (!pthread_rwlock_tryrdlock(&table)) pthread_rwlock_unlock(&table);
    pthread_rwlock_rdlock(&table);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void *meet_the_once(void *unused) {
    pthread_once(&once, ask);
    return unused;
}

static void start_a_helper(void) {
    pthread_join(start(meet_the_once), NULL);
    is_stopping = 1;
}

void once_joins_its_second_caller(void) { pthread_once(&once, start_a_helper); }

static void read_the_table(void) { pthread_rwlock_rdlock(&table); }

static void release_the_table(void) { pthread_rwlock_unlock(&table); }

static void *release_in_a_fork_handler(void *unused) {
    read_the_table();
    pthread_atfork(NULL, release_the_table, NULL);
    if (!fork()) _exit(0);
    wait(NULL);
    return unused;
}

void upgrade_after_a_release_in_a_handler(void) {
    pthread_join(start(release_in_a_fork_handler), NULL);
    read_the_table();
    write_the_table(NULL);
}

static void post_from_a_handler(int number) {
    (void)number;
    sem_post(&requests);
}

void correct_handler_posts(void) {
    signal(SIGUSR1, post_from_a_handler);
    pthread_t worker = start(serve);
    is_stopping = 1;
    raise(SIGUSR1);
    sem_wait(&answers);
    pthread_join(worker, NULL);
}

void correct_worker_stays(void) {
    start(serve);
    ask();
}
