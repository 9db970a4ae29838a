/* Each exported function is one case. */
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_a_team(void) {
#pragma omp parallel num_threads(2)
    getpid();
}

void team_in_a_child(void) {
    run_a_team();
    if (!fork()) run_a_team();
    wait(NULL);
}

void child_takes_its_lock_twice(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    run_a_team();
    if (!fork())
        for (;;) omp_set_lock(&lock);
    wait(NULL);
}
