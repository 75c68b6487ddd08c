/* Steering. The first runs learn which contexts touch each word, and from that which accesses have
 * a rival: a context that touches the same word, where one of the two writes. Each later seed picks
 * a few such accesses, and stalls there until the rival's interrupt comes. A place in the code is
 * picked as often as any other, however seldom it runs, which is what finds rare windows.
 *
 * A run reads only what earlier rounds have learnt, and adds to it only by OR and by maximum. So
 * what a seed does depends on no order among the cores. */
#include "explore.h"

#include <string.h>

#define WORDS 32768U

/* A context is a bit. Fibers have one for each priority, all cooperative ones the same. Where there
 * are more contexts than bits, some share one, and are not steered against each other. */
#define FIBER_BITS 27U
#define LINE_BITS 37U
#define FIBERS ((UINT64_C(1) << FIBER_BITS) - 1)

#define LONGEST_DELAY 8U

struct knowledge {
    struct {
        uint64_t readers;
        uint64_t writers;
    } words[WORDS];
    struct {
        uint64_t rivals;
        uint32_t inverted_first_visit; /* of those at which a stall would have reached a rival */
        uint32_t last_visit;
    } sites[WEFT_SIM_SITES];
};

static struct knowledge *known;
static struct knowledge *learnt;
static bool is_learning;
static uint16_t racy_sites[WEFT_SIM_SITES];
static size_t racy_count;

static uint64_t stream;
static struct weft_sim_target targets[WEFT_SIM_MOST_STALLS];
static size_t target_count;

static uint64_t draw(uint64_t bound)
{
    return weft_sim_next_below(&stream, bound);
}

static uint64_t context_of(weft_sim_handler_t handler)
{
    return UINT64_C(1) << (FIBER_BITS + weft_sim_line_of(handler) % LINE_BITS);
}

static uint64_t running_context(void)
{
    if (weft_sim_running_handler() != NULL) {
        return context_of(weft_sim_running_handler());
    }
    int priority = weft_current() != weft_vcpu_head()->idle ? weft_current()->base_priority : 0;
    priority = weft_is_cooperative_(priority) ? 0 : priority;
    return UINT64_C(1) << (unsigned)(priority - WEFT_PRIORITY_LOWEST) % FIBER_BITS;
}

/* Any line may wake a fiber. */
static bool may_bring(const weft_sim_irq_t *irq, uint64_t rivals)
{
    return (rivals & (FIBERS | context_of(irq->handler_))) != 0 && weft_sim_is_in_reach(irq);
}

/* One of the lines that may bring a rival, or 0. */
static uint32_t pick_line(uint64_t rivals)
{
    uint32_t line = 0;
    unsigned seen = 0;
    for (const weft_sim_irq_t *irq = weft_sim_lines(); irq != NULL; irq = irq->state_.next) {
        if (may_bring(irq, rivals) && draw(++seen) == 0) {
            line = weft_sim_line_of(irq->handler_);
        }
    }
    return line;
}

static void add_bits(uint64_t *set, uint64_t bits)
{
    if ((__atomic_load_n(set, __ATOMIC_RELAXED) & bits) != bits) {
        __atomic_fetch_or(set, bits, __ATOMIC_RELAXED);
    }
}

static void raise_to(uint32_t *maximum, uint32_t value)
{
    uint32_t seen = __atomic_load_n(maximum, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(maximum, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

static void learn(const struct weft_sim_step *step)
{
    size_t word = (uintptr_t)step->address / 4 % WORDS;
    uint64_t self = running_context();
    bool writes = step->kind == WEFT_SIM_WRITE;
    add_bits(writes ? &learnt->words[word].writers : &learnt->words[word].readers, self);

    /* Of the fibers, only higher ones can preempt, and none can preempt an ISR. */
    uint64_t harmless = self | ((self - 1) & FIBERS);
    uint64_t rivals =
        (known->words[word].writers | (writes ? known->words[word].readers : 0)) & ~harmless;
    if (rivals != 0 && pick_line(rivals) != 0) {
        add_bits(&learnt->sites[step->site].rivals, rivals);
        raise_to(&learnt->sites[step->site].inverted_first_visit, ~step->visit);
        raise_to(&learnt->sites[step->site].last_visit, step->visit);
    }
}

static void aim(const struct weft_sim_step *step)
{
    for (size_t i = 0; i < target_count && weft_sim_place.target == NULL; i++) {
        if (targets[i].site == step->site && targets[i].visit != 0 &&
            targets[i].visit <= step->visit) {
            weft_sim_place.target = &targets[i];
            weft_sim_place.steps_to_target = targets[i].delay;
        }
    }
}

uint32_t weft_sim_steer(const struct weft_sim_step *step)
{
    if (step->kind >= WEFT_SIM_READ) {
        if (is_learning) {
            learn(step);
        }
        aim(step);
    }
    struct weft_sim_target *target = weft_sim_place.target;
    if (target == NULL) {
        return 0;
    }
    if (weft_sim_place.steps_to_target != 0) {
        weft_sim_place.steps_to_target--;
        return 0;
    }
    /* The window may lie between this critical section and the next. */
    if (weft_sim_is_masked()) {
        return 0;
    }
    weft_sim_place.target = NULL;
    uint32_t line = target->visit != 0 ? pick_line(target->rivals) : 0;
    target->visit = line != 0 ? 0 : target->visit;
    return line;
}

/* The first and the last time that code runs are special more often than the others. */
static uint32_t pick_visit(uint32_t first, uint32_t last)
{
    uint64_t choice = draw(8);
    if (choice < 2) {
        return choice == 0 ? first : last;
    }
    return first + (uint32_t)draw((uint64_t)last - first + 1);
}

void weft_sim_steer_begin(uint64_t seed)
{
    stream = ~seed;
    target_count = racy_count != 0 && seed != 0 ? draw(WEFT_SIM_MOST_STALLS + 1) : 0;
    for (size_t i = 0; i < target_count; i++) {
        uint32_t site = racy_sites[draw(racy_count)];
        targets[i].site = site;
        targets[i].rivals = known->sites[site].rivals;
        targets[i].visit =
            pick_visit(~known->sites[site].inverted_first_visit, known->sites[site].last_visit);
        targets[i].delay = draw(2) == 0 ? 0 : 1 + (unsigned)draw(draw(2) == 0 ? 1 : LONGEST_DELAY);
    }
}

void weft_sim_steer_prepare(void)
{
    known = weft_sim_share(sizeof *known);
    learnt = weft_sim_share(sizeof *learnt);
}

void weft_sim_steer_update(bool keep_learning)
{
    is_learning = keep_learning;
    memcpy(known, learnt, sizeof *known);
    racy_count = 0;
    for (size_t site = 0; site < WEFT_SIM_SITES; site++) {
        if (known->sites[site].last_visit != 0) {
            racy_sites[racy_count++] = (uint16_t)site;
        }
    }
}
