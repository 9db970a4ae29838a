#include "processor.h"

#include <string.h>
#include <ucontext.h>

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define NEAR_THE_STACK (64 * 1024)

const bool processor_can_step = true;
const uint8_t processor_breakpoint = 0xCC;

static greg_t *registers(const void *context) { return ((ucontext_t *)context)->uc_mcontext.gregs; }

const uint8_t *processor_place(const void *context) { return (uint8_t *)registers(context)[REG_RIP]; }

void processor_go_to(void *context, const uint8_t *place) { registers(context)[REG_RIP] = (greg_t)place; }

uintptr_t processor_stack(const void *context) { return (uintptr_t)registers(context)[REG_RSP]; }

uint64_t processor_state(const void *context) {
    uint64_t hash = 0;
    for (int at = REG_R8; at <= REG_RIP; at++) hash = (hash ^ (uint64_t)registers(context)[at]) * 0x100000001B3u;
    return hash;
}

void processor_trap_after(void *context, bool traps) {
    greg_t *flags = &registers(context)[REG_EFL];
    *flags = traps ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

long processor_coming_call(const void *context, long *arguments) {
    const uint8_t *code = processor_place(context);
    const greg_t *all = registers(context);
    if (code[0] != 0x0F || code[1] != 0x05) return -1;
    memcpy(arguments, (long[]){all[REG_RDI], all[REG_RSI], all[REG_RDX], all[REG_R10]}, 4 * sizeof(long));
    return all[REG_RAX];
}

bool processor_was_interrupted(const void *context) {
    const uint8_t *code = processor_place(context);
    return registers(context)[REG_RAX] == -EINTR && code[-2] == 0x0F && code[-1] == 0x05;
}

void processor_call_again(void *context, long number, int argument, int less) {
    greg_t *limit = &registers(context)[argument == 2 ? REG_RDX : REG_R10];
    if (argument && (int)*limit > 0) *limit = (int)*limit > less ? (int)*limit - less : 0;
    registers(context)[REG_RIP] -= 2;
    registers(context)[REG_RAX] = number;
}

int processor_branches(const uint8_t *code, const uint8_t **ways) {
    int32_t distance;
    if ((code[0] & 0xF0) == 0x70) {
        ways[0] = code + 2, distance = (int8_t)code[1];
    } else if (code[0] == 0x0F && (code[1] & 0xF0) == 0x80) {
        ways[0] = code + 6, memcpy(&distance, code + 2, sizeof distance);
    } else {
        return 0;
    }
    ways[1] = ways[0] + distance;
    return 2;
}

const uint8_t *processor_behind_a_long_one(const uint8_t *code) {
    if (code[0] == 0x0F && code[1] == 0x05) return code + 2;
    if (code[0] != 0xF3 && code[0] != 0xF2) return NULL;
    code += (code[1] & 0xF0) == 0x40 ? 2 : 1;
    return *code >= 0xA4 && *code <= 0xAF ? code + 1 : NULL;
}

bool processor_is_at_a_pause(const void *context) {
    const uint8_t *code = processor_place(context);
    return code[0] == 0xF3 && code[1] == 0x90;
}

/* What is needed of an instruction's head. The maps of opcodes are 0 for none, and 1 to 3 for 0F, 0F 38 and 0F 3A. */
struct head {
    const uint8_t *operands;
    int map, opcode, extensions; /* The last has the bits of a REX prefix. */
    bool is_locked, is_per_thread, is_16_bits;
};

static struct head read_head(const uint8_t *code) {
    struct head head = {0};
    for (; *code && strchr("\xF0\xF2\xF3\x2E\x36\x3E\x26\x64\x65\x66\x67", *code); code++) {
        head.is_locked |= *code == 0xF0;
        head.is_per_thread |= *code == 0x64;
        head.is_16_bits |= *code == 0x66;
    }
    if ((*code & 0xF0) == 0x40) head.extensions = *code++;
    if (*code == 0xC5) {
        head.map = 1, code += 2;
    } else if (*code == 0xC4 || *code == 0x62) {
        head.map = code[1] & 3, head.extensions = ~code[1] >> 5 & 7, code += *code == 0xC4 ? 3 : 4;
    } else if (*code == 0x0F) {
        head.map = code[1] == 0x38 ? 2 : code[1] == 0x3A ? 3 : 1, code += head.map > 1 ? 2 : 1;
    }
    head.opcode = *code, head.operands = code + 1;
    return head;
}

static bool is_among(int opcode, const char *opcodes) { return opcode && strchr(opcodes, opcode); }

/* Those that only compute an address, prefetch, or jump through memory do not count. */
static bool may_use_memory(const struct head *head) {
    int opcode = head->opcode;
    if (head->map == 1)
        return opcode >= 0x10 && (opcode < 0x18 || opcode > 0x27) && (opcode & 0xF0) != 0x30 && (opcode & 0xF0) != 0x80 &&
               (opcode & 0xF8) != 0xC8 && !is_among(opcode, "\x77\xA0\xA1\xA2\xA8\xA9\xAE");
    if (head->map) return true;
    if (opcode == 0xFF) return (*head->operands >> 3 & 7) < 2;
    return (opcode < 0x40 && (opcode & 7) < 4) || (opcode >= 0x80 && opcode <= 0x8B) ||
           is_among(opcode, "\x63\x69\x6B\xC0\xC1\xC6\xC7\xD0\xD1\xD2\xD3\xF6\xF7\xFE");
}

static bool writes(const struct head *head) {
    int opcode = head->opcode, variant = *head->operands >> 3 & 7;
    if (head->map == 1) return is_among(opcode, "\x11\x13\x17\x29\x2B\x7F\xB0\xB1\xC0\xC1\xD6\xE7") || (opcode & 0xF0) == 0x90;
    if (head->map) return false;
    if (opcode >= 0x80 && opcode <= 0x83) return variant != 7; /* That one compares. */
    return (opcode < 0x38 && (opcode & 7) < 2) || is_among(opcode, "\x86\x87\x88\x89\xC0\xC1\xC6\xC7\xD0\xD1\xD2\xD3\xFE\xFF");
}

/* An address may count from the instruction's end, so the size of a constant that comes last is needed. */
static int size_of_the_constant(const struct head *head) {
    int opcode = head->opcode, variant = *head->operands >> 3 & 7;
    if (head->map) return head->map == 3 || (head->map == 1 && is_among(opcode, "\x70\xBA\xC2\xC4\xC6"));
    if (is_among(opcode, "\x69\x81\xC7") || (opcode == 0xF7 && !variant)) return head->is_16_bits ? 2 : 4;
    return is_among(opcode, "\x6B\x80\x83\xC0\xC1\xC6") || (opcode == 0xF6 && !variant);
}

static uintptr_t register_value(const void *context, int number) {
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)registers(context)[places[number]];
}

static uintptr_t address_of(const void *context, const struct head *head) {
    const uint8_t *code = head->operands;
    int mode = *code >> 6, base = *code++ & 7;
    uintptr_t address = 0;
    bool is_relative = !mode && base == 5;
    if (base == 4) {
        int index = (*code >> 3 & 7) | (head->extensions & 2) << 2;
        if (index != 4) address = register_value(context, index) << (*code >> 6);
        base = *code++ & 7;
    }
    bool has_a_base = mode || base != 5;
    if (has_a_base) address += register_value(context, base | (head->extensions & 1) << 3);
    int32_t offset = mode == 1 ? (int8_t)*code : 0;
    if (mode == 2 || !has_a_base) memcpy(&offset, code, sizeof offset);
    if (is_relative) address = (uintptr_t)code + sizeof offset + (uintptr_t)size_of_the_constant(head);
    return address + (uintptr_t)(intptr_t)offset;
}

uintptr_t processor_coming_access(const void *context, int *flags) {
    struct head head = read_head(processor_place(context));
    if (head.is_per_thread || !may_use_memory(&head) || *head.operands >> 6 == 3) return 0;
    int base = *head.operands & 7;
    bool is_by_the_stack_pointer = base == 4 && (head.operands[1] & 7) == 4 && !(head.extensions & 1);
    bool is_by_the_frame_pointer = base == 5 && *head.operands >> 6 && !(head.extensions & 1) &&
                                   register_value(context, 5) - processor_stack(context) < NEAR_THE_STACK;
    if (is_by_the_stack_pointer || is_by_the_frame_pointer) return 0;
    bool is_atomic = head.is_locked || (!head.map && (head.opcode & 0xFE) == 0x86);
    *flags = (is_atomic ? IS_ATOMIC : 0) | (is_atomic || writes(&head) ? IS_A_WRITE : 0);
    return address_of(context, &head);
}

#else

const bool processor_can_step = false;
const uint8_t processor_breakpoint = 0;

#pragma GCC diagnostic ignored "-Wunused-parameter"
const uint8_t *processor_place(const void *context) { return NULL; }
void processor_go_to(void *context, const uint8_t *place) {}
uintptr_t processor_stack(const void *context) { return 0; }
uint64_t processor_state(const void *context) { return 0; }
void processor_trap_after(void *context, bool traps) {}
long processor_coming_call(const void *context, long *arguments) { return -1; }
bool processor_was_interrupted(const void *context) { return false; }
void processor_call_again(void *context, long number, int argument, int less) {}
int processor_branches(const uint8_t *code, const uint8_t **ways) { return 0; }
const uint8_t *processor_behind_a_long_one(const uint8_t *code) { return NULL; }
bool processor_is_at_a_pause(const void *context) { return false; }
uintptr_t processor_coming_access(const void *context, int *flags) { return 0; }

#endif
