/* A Cortex-M makes a 64-bit access in two halves, and an interrupt may come between them.
 *
 * A hook runs before its access, which the host then makes whole. So a torn read finds the mixed
 * value in memory, and the next step takes it out again. A torn write is half undone for as long as
 * the next step lasts. That step is the first to know the new value.
 *
 * Only static data tears, since any other memory may be gone by the next step. */
#include "../../kernel/core/vcpu.h"
#include "steps.h"

#define LOW_HALF UINT64_C(0xffffffff)

/* Where Linux and port_types.h put stacks, heap and code, unless that is below 4 GiB. */
#define LOWEST_ADDRESS (UINT64_C(1) << 44U)
#define HIGHEST_ADDRESS (UINT64_C(1) << 47U)

/* The linker's. */
extern const char _etext[];
extern const char _end[];

struct weft_sim_tear weft_sim_tear;

/* The half that goes first. A third of the seeds keep accesses whole, since an interrupt that lands
 * between the halves no longer lands just before or after them. */
static uint64_t first_half(void)
{
    static const uint64_t halves[] = {0, LOW_HALF, ~LOW_HALF};
    return halves[weft_sim_seed() % 3];
}

static uint64_t mix(uint64_t first, uint64_t second)
{
    return (first & first_half()) | (second & ~first_half());
}

static bool is_address(uint64_t value)
{
    return value >= LOWEST_ADDRESS && value < HIGHEST_ADDRESS;
}

static bool fits_a_word(uint64_t value)
{
    return value <= UINT32_MAX || value >= (uint64_t)INT32_MIN;
}

/* A pointer, a size_t or a long is one word on the chip and must not tear. The hooks know no types,
 * so the values have to tell. */
static bool tears(uint64_t old, uint64_t new)
{
    return mix(old, new) != old && mix(old, new) != new && !is_address(old) && !is_address(new) &&
           !(fits_a_word(old) && fits_a_word(new));
}

static bool lies_in(const volatile void *address, const void *begin, const void *end)
{
    return (uintptr_t)address >= (uintptr_t)begin && (uintptr_t)address < (uintptr_t)end;
}

static bool may_tear(const volatile uint64_t *word)
{
    if (!lies_in(word, _etext, _end) || !weft_sim_is_cpu_thread() || first_half() == 0 ||
        weft_sim_is_masked() || weft_sim_is_frozen()) {
        return false;
    }
    const struct weft_fiber *fiber = weft_current();
    return fiber == weft_vcpu_head()->idle ||
           !lies_in(word, fiber->stack_base, weft_block_of(fiber));
}

/* A structure's padding may be undefined, and is no business of Memcheck's here. */
static uint64_t load(const volatile uint64_t *word)
{
    return weft_memory_is_checked() ? weft_checkers_glance((const uintptr_t *)word) : *word;
}

/* Unless the program has stored another value since. */
static void end_torn_read(void)
{
    if (weft_sim_tear.word != NULL && weft_sim_tear.kind == WEFT_SIM_READ) {
        if (load(weft_sim_tear.word) == weft_sim_tear.shown) {
            *weft_sim_tear.word = weft_sim_tear.whole;
        }
        weft_sim_tear.word = NULL;
    }
}

void weft_sim_read_step_64(const uint8_t *pc, volatile uint64_t *word)
{
    if (!may_tear(word)) {
        weft_sim_program_step(pc, word, WEFT_SIM_READ);
        return;
    }
    end_torn_read();
    uint64_t old = load(word);
    weft_sim_program_step(pc, word, WEFT_SIM_READ);
    uint64_t new = load(word);
    if (tears(old, new)) {
        *word = mix(old, new);
        weft_sim_tear = (struct weft_sim_tear){word, WEFT_SIM_READ, pc, new, *word};
        weft_sim_plan_on_torn_read();
    }
}

void weft_sim_write_step_64(const uint8_t *pc, volatile uint64_t *word)
{
    weft_sim_program_step(pc, word, WEFT_SIM_WRITE);
    if (may_tear(word)) {
        weft_sim_tear = (struct weft_sim_tear){word, WEFT_SIM_WRITE, pc, load(word), 0};
    }
}

struct weft_sim_tear weft_sim_tear_begin(void)
{
    end_torn_read();
    struct weft_sim_tear write = weft_sim_tear;
    weft_sim_tear.word = NULL;
    if (write.word == NULL || !tears(write.whole, load(write.word))) {
        return (struct weft_sim_tear){0};
    }
    uint64_t old = write.whole;
    write.whole = load(write.word);
    *write.word = mix(write.whole, old);
    weft_sim_place.torn_pc = write.pc;
    return write;
}

void weft_sim_tear_end(const struct weft_sim_tear *write)
{
    if (write->word != NULL) {
        *write->word = mix(load(write->word), write->whole);
        weft_sim_place.torn_pc = NULL;
    }
}
