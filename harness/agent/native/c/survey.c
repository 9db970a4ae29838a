#include "survey.h"

#include "control.h"
#include "processor.h"
#include "traps.h"

#define LOG_SIZE (1 << 19)
#define PLACES (1 << 22)
#define MOST_VISITS 6 /* of one thread to one instruction, after which that is hot */
#define LONGEST_LAP 400
#define LONGEST_INSTRUCTION 15

/* `cpython/preloaded.py` has the same layouts. */
struct access {
    uint64_t place, address;
    uint32_t stretch, flags;
};
EXPORT struct access harness_native_log[LOG_SIZE];
EXPORT struct {
    long steps_left;
    uint32_t logged;
    uint32_t thread, stretch; /* the scheduler's numbers for who has the turn, and for what it does until its next step */
} harness_native_survey;
#define survey harness_native_survey

static uint8_t visits[PLACES];
static PER_THREAD struct {
    const uint8_t *place, *start_of_the_lap;
    uintptr_t stack;
    int hot_steps; /* in a row */
} last;

static uint8_t *visits_to(const uint8_t *place) { return &visits[((uintptr_t)place + survey.thread * 0x51235) % PLACES]; }

static bool is_hot(const uint8_t *place) { return *visits_to(place) >= MOST_VISITS; }

static bool go_on_at(const uint8_t *place) {
    if (place) traps_set(place, LOOK_FROM_HERE);
    return false;
}

bool survey_begin(void) {
    last.place = NULL;
    return survey.steps_left > 0 && !is_inside && !is_foreign;
}

/* It goes round a hot loop once more, to leave a breakpoint at each way out. */
static bool goes_on_in_hot_code(const uint8_t *place, const uint8_t *after_the_call) {
    const uint8_t *ways[2];
    if (after_the_call) return go_on_at(after_the_call);
    if (!last.hot_steps++) {
        last.start_of_the_lap = place;
    } else if (place == last.start_of_the_lap || last.hot_steps > LONGEST_LAP) {
        last.hot_steps = 0;
        return false;
    }
    for (int at = processor_branches(place, ways); at--;)
        if (!is_hot(ways[at])) go_on_at(ways[at]);
    return true;
}

bool survey_look(void *context) {
    const uint8_t *place = processor_place(context), *previous = last.place;
    uintptr_t stack = processor_stack(context), previous_stack = last.stack;
    const uint8_t *on_top = *(const uint8_t **)stack;
    if (survey.steps_left <= 0) return false;
    survey.steps_left--;
    if (author_of(place) != LIBRARY) return go_on_at(previous && stack <= previous_stack ? on_top : NULL);
    last.place = place, last.stack = stack;
    const uint8_t *behind = processor_behind_a_long_one(place);
    if (behind) return go_on_at(behind);
    bool has_called = stack == previous_stack - sizeof on_top && on_top > previous && on_top <= previous + LONGEST_INSTRUCTION;
    if (is_hot(place)) return goes_on_in_hot_code(place, has_called ? on_top : NULL);
    last.hot_steps = 0;
    ++*visits_to(place);
    int flags = 0;
    uintptr_t address = processor_coming_access(context, &flags);
    if (address && survey.logged < LOG_SIZE) {
        flags |= holds_the_gil() ? HAS_THE_GIL : 0;
        harness_native_log[survey.logged++] = (struct access){(uintptr_t)place, address, survey.stretch, (uint32_t)flags};
    }
    return true;
}
