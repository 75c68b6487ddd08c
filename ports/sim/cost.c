/* How long code takes once a clock rate is named. The x86-64 instructions between two hooks stand
 * for a Cortex-M's, at one a cycle, less those that only serve the hooks. */
#include "steps.h"

#include <string.h>

#define NS_PER_SECOND 1000000000U
#define SLOWEST_HZ 10000U
#define LONGEST_STRETCH 4096U
#define CACHED 4096U

/* An arithmetic operation of libgcc's, roughly, where there is no FPU for it. */
#define SOFT_SINGLE 45U
#define SOFT_DOUBLE 80U

/* What follows each opcode of one byte: m is ModRM, b a byte, z 16 or 32 bits, v that or 64, B and
 * Z ModRM and then b or z, t ModRM and for a test an operand. p is a prefix, - has nothing, and at
 * . the count ends. */
static const char operands[] = "mmmmbz..mmmmbz.."
                               "mmmmbz..mmmmbz.."
                               "mmmmbzp.mmmmbzp."
                               "mmmmbzp.mmmmbzp."
                               "pppppppppppppppp"
                               "----------------"
                               "...mppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZ.Bmmmmmmmmmmmm"
                               "----------.-----"
                               "....----bz------"
                               "bbbbbbbbvvvvvvvv"
                               "BB....BZ.-......"
                               "mmmm....mmmmmmmm"
                               "........zz.b...."
                               "p.pp.-tt------mm";

/* The linker's. */
extern const uint8_t __start_weft_sim_hooks[] __attribute__((visibility("hidden")));
extern const uint8_t __stop_weft_sim_hooks[] __attribute__((visibility("hidden")));

uint32_t weft_sim_cpu_hz;
static weft_sim_fpu_t cpu_fpu;
static uint64_t owed; /* the part of a nanosecond that is left over, times the rate */

static struct {
    const uint8_t *pc;
    uint32_t instructions;
} cache[CACHED];

struct instruction {
    const uint8_t *end; /* NULL if the count ends here */
    unsigned opcode;    /* 0x0fXX for one of two bytes or more */
    uint8_t modrm;
    bool is_double;
};

static const uint8_t *skip_modrm(const uint8_t *at)
{
    unsigned mode = *at >> 6U;
    unsigned base = *at++ & 7U;
    if (mode == 3) {
        return at;
    }
    if (base == 4) {
        base = *at++ & 7U;
    }
    if (mode == 1) {
        return at + 1;
    }
    return mode == 2 || base == 5 ? at + 4 : at;
}

static bool is_among(uint8_t opcode, const char *opcodes)
{
    return opcode != 0 && strchr(opcodes, opcode) != NULL;
}

/* Map 1 follows 0F, map 2 0F 38, and map 3 0F 3A. */
static char escaped_operands(unsigned map, uint8_t opcode)
{
    if (map != 1) {
        return map == 3 ? 'B' : 'm';
    }
    if (opcode >> 4U == 8) {
        return 'z';
    }
    if (opcode >> 3U == 0xc8 >> 3U || opcode == 0x77) {
        return '-';
    }
    if (is_among(opcode, "\x05\x0b\x31\xa2")) {
        return '.';
    }
    return is_among(opcode, "\x70\x71\x72\x73\xa4\xac\xba\xc2\xc4\xc5\xc6") ? 'B' : 'm';
}

/* Moves `at` past the opcode, and returns its letter as in `operands`. */
static char read_opcode(const uint8_t **at, struct instruction *instruction)
{
    uint8_t first = *(*at)++;
    unsigned map = 1;
    if (first == 0xc4 || first == 0xc5) { /* VEX */
        map = first == 0xc4 ? *(*at)++ & 0x1fU : 1;
        instruction->is_double = (*(*at)++ & 1U) != 0;
    } else if (first != 0x0f) {
        instruction->opcode = first;
        return operands[first];
    } else if (**at == 0x38 || **at == 0x3a) {
        map = *(*at)++ == 0x38 ? 2 : 3;
    }
    uint8_t opcode = *(*at)++;
    instruction->opcode = map == 1 ? 0x0f00U | opcode : 0x0f38U;
    return escaped_operands(map, opcode);
}

static struct instruction decode(const uint8_t *at)
{
    struct instruction instruction = {0};
    unsigned size = 4;
    for (; operands[*at] == 'p'; at++) {
        size = *at == 0x66 ? 2 : size;
        size = *at >> 3U == 0x48 >> 3U ? 8 : size;
        instruction.is_double |= *at == 0x66 || *at == 0xf2;
    }
    char form = read_opcode(&at, &instruction);
    if (strchr("mBZt", form) != NULL) {
        instruction.modrm = *at;
        at = skip_modrm(at);
    }
    if (form == 't' && (instruction.modrm & 0x30U) == 0) {
        form = instruction.opcode == 0xf6 ? 'b' : 'z';
    }
    at += form == 'b' || form == 'B' ? 1 : 0;
    at += form == 'v' || ((form == 'z' || form == 'Z') && size == 2) ? size : 0;
    at += (form == 'z' || form == 'Z') && size != 2 ? 4 : 0;
    bool jumps_away = instruction.opcode == 0xff && (instruction.modrm & 0x30U) == 0x20;
    instruction.end = form == '.' || jumps_away ? NULL : at;
    return instruction;
}

static uint32_t weight(const struct instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    bool is_copy = (opcode == 0x89 || opcode == 0x8b) && instruction->modrm >> 6U == 3;
    bool is_push_or_pop = opcode >> 4U == 5;
    bool is_padding = opcode == 0x90 || opcode == 0x0f1e || opcode == 0x0f1f;
    if (is_copy || is_push_or_pop || is_padding) {
        return 0;
    }
    bool is_float =
        opcode > UINT8_MAX &&
        is_among((uint8_t)opcode, "\x2a\x2c\x2d\x2e\x2f\x51\x58\x59\x5a\x5c\x5d\x5e\x5f");
    if (is_float && instruction->is_double) {
        return cpu_fpu == WEFT_SIM_FPU_DOUBLE ? 1 : SOFT_DOUBLE;
    }
    return is_float && cpu_fpu == WEFT_SIM_FPU_NONE ? SOFT_SINGLE : 1;
}

static const uint8_t *destination(const struct instruction *instruction)
{
    if (instruction->opcode == 0xeb) {
        return instruction->end + (int8_t)instruction->end[-1];
    }
    int32_t offset;
    memcpy(&offset, instruction->end - sizeof offset, sizeof offset);
    return instruction->end + offset;
}

static bool is_hook(const uint8_t *code)
{
    return (uintptr_t)code >= (uintptr_t)__start_weft_sim_hooks &&
           (uintptr_t)code < (uintptr_t)__stop_weft_sim_hooks;
}

/* Either way out of a conditional branch begins with a hook, so it is enough to follow one. */
static uint32_t count(const uint8_t *pc)
{
    uint32_t total = 0;
    for (unsigned i = 0; i < LONGEST_STRETCH; i++) {
        struct instruction instruction = decode(pc);
        if (instruction.end == NULL ||
            (instruction.opcode == 0xe8 && is_hook(destination(&instruction)))) {
            break;
        }
        total += weight(&instruction);
        bool jumps = instruction.opcode == 0xe9 || instruction.opcode == 0xeb;
        pc = jumps ? destination(&instruction) : instruction.end;
    }
    /* Without this, a loop that only waits might take no time. */
    return total != 0 ? total : 1;
}

uint32_t weft_sim_instructions_at(const uint8_t *pc)
{
    size_t slot = (uintptr_t)pc / 4 % CACHED;
    if (cache[slot].pc != pc) {
        cache[slot].pc = pc;
        cache[slot].instructions = count(pc);
    }
    return cache[slot].instructions;
}

uint32_t weft_sim_instructions_ns(uint32_t instructions)
{
    owed += (uint64_t)instructions * NS_PER_SECOND;
    uint64_t ns = owed / weft_sim_cpu_hz;
    owed %= weft_sim_cpu_hz;
    return ns < UINT32_MAX ? (uint32_t)ns : UINT32_MAX;
}

int weft_sim_set_cpu(uint32_t hz, weft_sim_fpu_t fpu)
{
    if ((hz != 0 && hz < SLOWEST_HZ) ||
        (fpu != WEFT_SIM_FPU_NONE && fpu != WEFT_SIM_FPU_SINGLE && fpu != WEFT_SIM_FPU_DOUBLE)) {
        return -WEFT_EINVAL;
    }
    weft_sim_cpu_hz = hz;
    cpu_fpu = fpu;
    owed = 0;
    memset(cache, 0, sizeof cache);
    return 0;
}

void weft_sim_read_cpu_settings(void)
{
    uint64_t hz = weft_sim_setting("WEFT_CPU_HZ", 0, SLOWEST_HZ, UINT32_MAX);
    uint64_t fpu = weft_sim_setting("WEFT_CPU_FPU", 0, 0, WEFT_SIM_FPU_DOUBLE);
    if (hz != 0) {
        weft_sim_set_cpu((uint32_t)hz, (weft_sim_fpu_t)fpu);
    }
}
