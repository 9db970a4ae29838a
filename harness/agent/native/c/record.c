/* Each thread writes only its own record, in the process's private memory, so a fork copies them all.
 *
 * The harness reads them from outside: `inspection/native/records.py` has the same layout. No call is unwound here,
 * because an unwinder takes locks, and could bring a deadlock of its own. The top of the stack is copied instead.
 */
#include "record.h"

#include <string.h>
#include <sys/mman.h>

#define MOST_THREADS 512
#define MOST_HELD 8
#define MOST_USES 16
#define RECENT_LOCKS 8
#define PAGE 4096

typedef uint64_t word;

struct site_head {
    word instruction, stack_pointer, frame_pointer, words;
};
struct long_site {
    struct site_head head;
    word stack[256];
};
struct short_site {
    struct site_head head;
    word stack[64];
};

enum state { UNUSED, STARTING, ALIVE, ENDED, LOST };
enum action { WAITED, SIGNALLED, RELEASED_FOR_ANOTHER };

struct use { /* the latest time that the thread did this to this object */
    word object, kind, action, time, first_time, last_lock;
    word path; /* It keeps apart the signals of different callers, such as one for work and one to stop. */
};

struct record {
    word state;
    struct {
        word tid, handle, routine, starter, joiner, started_at, ended_at, lost_in, lost_from;
        word awaited, awaited_kind;
        word held[MOST_HELD], held_kinds[MOST_HELD];
        word recent_locks[RECENT_LOCKS]; /* The thread's very first stays in front. */
        struct use uses[MOST_USES];
    } facts;
    struct long_site started, joined, used[MOST_USES];
    struct short_site taken[MOST_HELD];
};

static struct record records[MOST_THREADS] __attribute__((aligned(PAGE)));

static volatile struct {
    char mark[16]; /* by which the harness finds this */
    struct record *records;
    word record_size, claims, is_incomplete, is_stopped;
} table = {"harness-records", records, sizeof *records, 0, 0, 0};

static pthread_key_t end_key;
static word own_pid;
static PER_THREAD struct record *self;
static PER_THREAD bool has_no_record;
static PER_THREAD word last_lock, lock_count;

static word now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (word)time.tv_sec * 1000000000 + (word)time.tv_nsec;
}

/* A coroutine has a stack of its own, of which only the current page is sure to exist. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void note_site(struct site_head *head, word *copy,
                                                                                word words) {
    const volatile word *top = __builtin_dwarf_cfa(); /* A sanitizer would object to a call of memcpy. */
    word start = (word)top, end = stack_start <= start && start < stack_end ? stack_end : (start | (PAGE - 1)) + 1;
    if (words > (end - start) / sizeof(word)) words = (end - start) / sizeof(word);
    for (word at = 0; at < words; at++) copy[at] = top[at];
    *head = (struct site_head){(word)CALLER, start, *(word *)__builtin_frame_address(0), words};
}

#define NOTE_SITE(site) note_site(&(site).head, (site).stack, sizeof((site).stack) / sizeof(word))

static bool holds_a_lock(const struct record *record) {
    for (int at = 0; at < MOST_HELD; at++)
        if (record->facts.held[at]) return true;
    return false;
}

/* When all are in use, that of a thread which has ended long ago is taken. */
static struct record *claim(void) {
    for (int attempt = 0; attempt < MOST_THREADS && !table.is_stopped; attempt++) {
        struct record *record = &records[__atomic_fetch_add(&table.claims, 1, __ATOMIC_RELAXED) % MOST_THREADS];
        word state = __atomic_load_n(&record->state, __ATOMIC_ACQUIRE);
        if (state != UNUSED && state != ENDED) continue;
        if (!__atomic_compare_exchange_n(&record->state, &state, STARTING, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            continue;
        if (holds_a_lock(record)) {
            __atomic_store_n(&record->state, ENDED, __ATOMIC_RELEASE);
            continue;
        }
        memset(&record->facts, 0, sizeof record->facts);
        return record;
    }
    __atomic_store_n(&table.is_incomplete, true, __ATOMIC_RELAXED);
    return NULL;
}

static void adopt(struct record *record, bool may_allocate) {
    has_no_record = true; /* The calls below may come back here, through an allocator. */
    if (!record) return;
    int saved_errno = errno;
    if (may_allocate && !stack_end) find_the_stack();
    record->facts.tid = (word)REAL(syscall)(SYS_gettid);
    record->facts.handle = (word)pthread_self();
    pthread_setspecific(end_key, record);
    __atomic_store_n(&record->state, ALIVE, __ATOMIC_RELEASE);
    self = record;
    errno = saved_errno;
}

/* A thread that the interpreter has started gets its record when it first does something in a library. */
static struct record *own_record(bool may_allocate) {
    if (table.is_stopped || !own_pid) return NULL;
    if (!self && !has_no_record) adopt(claim(), may_allocate);
    return self;
}

static word claimed(void) {
    word claims = __atomic_load_n(&table.claims, __ATOMIC_RELAXED);
    return claims < MOST_THREADS ? claims : MOST_THREADS;
}

static void mark_the_others_as_lost(void) {
    word parent = own_pid;
    own_pid = (word)getpid();
    if (table.is_stopped) return;
    for (struct record *record = records; record < records + claimed(); record++) {
        if (record == self || (record->state != ALIVE && record->state != STARTING)) continue;
        record->state = LOST;
        record->facts.lost_in = own_pid;
        record->facts.lost_from = parent;
    }
    if (self) self->facts.tid = own_pid;
}

static void on_end(void *record) {
    (void)record;
    record_ended();
}

__attribute__((constructor)) static void install(void) {
    int saved_errno = errno;
    madvise(records, sizeof records, MADV_NOHUGEPAGE); /* Each fork would copy a huge page. */
    pthread_key_create(&end_key, on_end);
    pthread_atfork(NULL, NULL, mark_the_others_as_lost);
    find_the_stack();
    own_pid = (word)getpid();
    errno = saved_errno;
}

void *record_starting(void *(*routine)(void *)) {
    struct record *starter = own_record(true), *record = own_pid ? claim() : NULL;
    if (!record) return NULL;
    record->facts.routine = (word)routine;
    record->facts.started_at = now();
    record->facts.starter = starter ? starter->facts.tid : 0;
    NOTE_SITE(record->started);
    return record;
}

void record_not_started(void *start) {
    if (start) __atomic_store_n(&((struct record *)start)->state, UNUSED, __ATOMIC_RELEASE);
}

void record_begun(void *start) { adopt(start, true); }

void record_ended(void) {
    if (!self) return;
    self->facts.ended_at = now();
    __atomic_store_n(&self->state, ENDED, __ATOMIC_RELEASE);
    self = NULL;
}

/* The C library gives a handle out again, so the thread is the last one to have ended with it. */
__attribute__((no_sanitize("thread"))) /* A record that is claimed meanwhile has another handle. */
void record_joined(pthread_t thread) {
    struct record *joiner = own_record(true), *last = NULL;
    if (!joiner) return;
    for (struct record *record = records; record < records + claimed(); record++) {
        if (__atomic_load_n(&record->state, __ATOMIC_ACQUIRE) != ENDED || record->facts.handle != (word)thread) continue;
        if (!last || record->facts.ended_at > last->facts.ended_at) last = record;
    }
    if (!last || last->facts.joiner) return;
    NOTE_SITE(last->joined);
    last->facts.joiner = joiner->facts.tid;
}

static void note_use(struct record *record, enum action action, enum kind kind, const void *object, word path) {
    struct use *uses = record->facts.uses;
    int chosen = 0;
    word time = now(), first_time = time;
    for (int at = 0; at < MOST_USES; at++) {
        if (uses[at].object == (word)object && uses[at].action == action && uses[at].path == path) {
            chosen = at;
            first_time = uses[at].first_time;
            break;
        }
        if (uses[at].time < uses[chosen].time) chosen = at;
    }
    uses[chosen] = (struct use){(word)object, kind, action, time, first_time, last_lock, path};
    NOTE_SITE(record->used[chosen]);
}

void record_waiting(enum kind kind, const void *object) {
    struct record *record = own_record(true);
    if (!record) return;
    record->facts.awaited = (word)object;
    record->facts.awaited_kind = kind;
    if (kind == CONDITION || kind == SEMAPHORE || kind == FUTEX || kind == BARRIER)
        note_use(record, WAITED, kind, object, 0);
}

void record_waited(void) {
    if (self) self->facts.awaited = 0;
}

void record_signalled(enum kind kind, const void *object, const void *caller) {
    struct record *record = own_record(kind == CONDITION); /* A signal handler may post a semaphore or wake a futex. */
    if (record) note_use(record, SIGNALLED, kind, object, (word)caller << 16 ^ (word)__builtin_frame_address(0));
}

static void remember_the_lock(struct record *record, word lock) {
    last_lock = lock;
    for (int at = 0; at < RECENT_LOCKS; at++)
        if (record->facts.recent_locks[at] == lock) return;
    record->facts.recent_locks[record->facts.recent_locks[0] ? 1 + lock_count++ % (RECENT_LOCKS - 1) : 0] = lock;
}

void record_taken(enum kind kind, const void *lock) {
    struct record *record = own_record(true);
    if (!record) return;
    if (kind == MUTEX) remember_the_lock(record, (word)lock);
    for (int at = 0; at < MOST_HELD; at++) {
        if (record->facts.held[at]) continue;
        NOTE_SITE(record->taken[at]);
        record->facts.held_kinds[at] = kind;
        record->facts.held[at] = (word)lock;
        return;
    }
}

static bool forget(struct record *record, word lock) {
    for (int at = MOST_HELD - 1; at >= 0; at--) {
        if (record->facts.held[at] != lock) continue;
        if (record->facts.held_kinds[at] == MUTEX) last_lock = lock; /* A condition's wait gives up its mutex. */
        record->facts.held[at] = 0;
        return true;
    }
    return false;
}

void record_given_up(const void *lock) {
    struct record *record = own_record(true);
    if (record && !forget(record, (word)lock)) note_use(record, RELEASED_FOR_ANOTHER, MUTEX, lock, 0);
}

void record_given_up_unfollowed(const void *lock) {
    if (self) forget(self, (word)lock);
}

void harness_native_stop_recording(void) { table.is_stopped = true; }
