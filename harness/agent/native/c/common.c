/* Find the real functions, and tell whose code an address lies in. */
#include "common.h"

#include <link.h>
#include <string.h>

#include "control.h"

#define MOST_RANGES 32

PER_THREAD bool is_inside;
PER_THREAD uintptr_t stack_start, stack_end;

static struct {
    uintptr_t start, end;
    enum author author;
} ranges[MOST_RANGES];
static int range_count;
static bool is_ready;

EXPORT void __tsan_init(void) __attribute__((weak));

extern struct real __start_reals[], __stop_reals[];

EARLY void *find_real(struct real *real) {
    const char *name = real->name;
    void *found = NULL;
#ifdef __GLIBC__
    /* Without a version, this would be the ancient one. With one, it would pass by ThreadSanitizer's. */
    if (!strncmp(name, "pthread_cond_", 13) && !__tsan_init) found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    if (!strcmp(name, "timer_create")) found = dlvsym(RTLD_NEXT, name, "GLIBC_2.34");
    /* Only the old one tells that a thread has ended, on which old libraries rely. */
    if (!strcmp(name, "pthread_kill") && !__tsan_init) found = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
#endif
    if (!found) found = dlsym(RTLD_NEXT, name);
    __atomic_store_n(&real->function, found, __ATOMIC_RELAXED);
    return found;
}

void find_the_stack(void) {
    pthread_attr_t attributes;
    void *start;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes)) return;
    if (!pthread_attr_getstack(&attributes, &start, &size)) {
        stack_start = (uintptr_t)start;
        stack_end = stack_start + size;
    }
    pthread_attr_destroy(&attributes);
}

__attribute__((noinline)) void read_the_object(const void *object) { (void)*(const volatile char *)object; }

static void restore_is_inside(bool *before) { is_inside = *before; }

/* The callback runs under a lock of the loader's, which the scheduler needs too. So no thread is parked in it. */
EARLY EXPORT int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data) {
    if (!is_ready || !is_controlled()) return REAL(dl_iterate_phdr)(callback, data);
    __attribute__((cleanup(restore_is_inside))) bool before = is_inside;
    is_inside = true;
    return REAL(dl_iterate_phdr)(callback, data);
}

static bool is_named(const char *path, const char *start) {
    const char *slash = strrchr(path, '/');
    return !strncmp(slash ? slash + 1 : path, start, strlen(start));
}

static enum author author_of_segment(const char *path, uintptr_t start, uintptr_t end) {
    static const char *const of_the_system[] = {"libc.so", "libc-", "libc.musl", "ld-", "linux-vdso", "libm.so",
                                                "libm-", "libpthread", "libdl", "librt", "libgcc_s"};
    uintptr_t allocator = (uintptr_t)dlsym(RTLD_DEFAULT, "malloc"), own = (uintptr_t)author_of;
    if (!*path || is_named(path, "libpython")) return INTERPRETER;
    if ((start <= allocator && allocator < end) || (start <= own && own < end)) return SYSTEM;
    for (size_t at = 0; at < sizeof of_the_system / sizeof *of_the_system; at++)
        if (is_named(path, of_the_system[at])) return SYSTEM;
    return LIBRARY;
}

static int note_object(struct dl_phdr_info *object, size_t size, void *is_the_first) {
    (void)size;
    const char *path = *(bool *)is_the_first ? "" : object->dlpi_name; /* The program itself comes first. */
    *(bool *)is_the_first = false;
    for (int at = 0; at < object->dlpi_phnum && range_count < MOST_RANGES; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        enum author author = author_of_segment(path, start, end);
        if (author == INTERPRETER && !dlsym(RTLD_DEFAULT, "Py_IsInitialized")) author = LIBRARY; /* another program */
        if (author == LIBRARY) continue;
        ranges[range_count].start = start;
        ranges[range_count].end = end;
        ranges[range_count++].author = author;
    }
    return 0;
}

/* Whatever is loaded later is a library's. This one is linked against the unwinder, so that is here already. */
__attribute__((constructor(101))) static void note_all_objects(void) {
    bool is_the_first = true;
    dl_iterate_phdr(note_object, &is_the_first);
    /* A later lookup could wait for the loader's lock, whose holder may wait for this thread. */
    for (struct real *real = __start_reals; real < __stop_reals; real++) find_real(real);
    dlerror(); /* A lookup that has failed must not be the program's next error. */
    __atomic_store_n(&is_ready, true, __ATOMIC_RELEASE);
}

enum author author_of(const void *code) {
    if (!__atomic_load_n(&is_ready, __ATOMIC_ACQUIRE)) return SYSTEM;
    for (int at = 0; at < range_count; at++)
        if (ranges[at].start <= (uintptr_t)code && (uintptr_t)code < ranges[at].end) return ranges[at].author;
    return LIBRARY;
}

struct query {
    uintptr_t address, bias;
    unsigned flags; /* that the segment must have */
    const char *name, *path; /* If there is a name, it asks for the library of that name. */
};

static int answer_if_it_is_this(struct dl_phdr_info *object, size_t size, void *given) {
    struct query *query = given;
    (void)size;
    if (query->name && !is_named(object->dlpi_name, query->name)) return 0;
    uintptr_t offset = query->name ? query->address : query->address - object->dlpi_addr;
    for (int at = 0; at < object->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & query->flags) || offset - segment->p_vaddr >= segment->p_memsz)
            continue;
        query->path = object->dlpi_name, query->bias = object->dlpi_addr;
        return 1;
    }
    return 0;
}

const char *harness_native_library_at(const void *address, bool is_code, uintptr_t *bias) {
    struct query query = {.address = (uintptr_t)address, .flags = is_code ? PF_X : PF_W};
    dl_iterate_phdr(answer_if_it_is_this, &query);
    *bias = query.bias;
    return query.path;
}

/* Where the code at that offset of a library lies now, or 0. */
EXPORT uintptr_t harness_native_address_of(const char *name, uintptr_t offset) {
    struct query query = {.address = offset, .flags = PF_X, .name = name};
    return dl_iterate_phdr(answer_if_it_is_this, &query) ? query.bias + offset : 0;
}

EXPORT int harness_native_is_library(const void *code) { return author_of(code) == LIBRARY; }
