/* The hog detector in a vCPU that preempts, where a call for attention is answered at once and so
 * shows nothing. Each check instead notes who is holding others up. While any of them is noted,
 * WEFT_READY_WANTED leads every context that leaves the CPU to `decide`, and a wrapper around that
 * strikes it off. So a program that makes no check pays nothing. */
#include "hog.h"

#if WEFT_PORT_PREEMPTS

/* One for each urgent priority; then the cooperative turn, and a background fiber that puts off a
 * preemption. */
enum { TURN = WEFT_URGENT_PRIORITIES, POSTPONER, PROBES };

#if WEFT_CMSIS
typedef uint64_t probe_set_t;
#define first_of __builtin_ctzll
#else
typedef uint32_t probe_set_t;
#define first_of __builtin_ctz
#endif

/* All under the lock. */
static struct weft_turn_probe probes[PROBES];
static probe_set_t probes_out; /* a bit for each that has a context */
static uint64_t last_check;
static struct weft_bands watched_bands;
static bool (*decide)(void);

static void clear_probe(unsigned index)
{
    probes[index].context = NULL;
    probes_out &= ~((probe_set_t)1 << index);
}

static bool decide_and_watch(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    const struct weft_fiber *leaver = vcpu->head.next == NULL ? vcpu->head.current : NULL;
    bool result = decide();
    for (probe_set_t left = WEFT_LOAD_RELAXED(probes_out); left != 0; left &= left - 1U) {
        unsigned index = (unsigned)first_of(left);
        weft_key_t key = weft_port_lock(NULL);
        if (probes[index].context == leaver || (index == POSTPONER && !vcpu->postponed)) {
            clear_probe(index);
        } else {
            probes[index].has_run |= probes[index].context == vcpu->head.next;
            vcpu->ready |= WEFT_READY_WANTED;
        }
        weft_port_unlock(key);
    }
    return result;
}

static bool takes_turns(const struct weft_fiber *context)
{
    return weft_is_cooperative_(context->base_priority) ||
           context->base_priority == WEFT_PRIORITY_CALLBACKS;
}

/* Under the lock. The context that the probe is for now, or NULL. */
static const struct weft_fiber *subject_of(const struct weft_vcpu *vcpu, unsigned index)
{
    const struct weft_fiber *current = vcpu->head.current;
    if (index == POSTPONER) {
        bool postpones = vcpu->postponed && vcpu->head.next == current;
        return postpones && current->base_priority < WEFT_PRIORITY_MIN ? current : NULL;
    }
    if (index == TURN) {
        bool has_turn = vcpu->head.next == current && takes_turns(current);
        return has_turn ? current : weft_preempted_turn(vcpu);
    }
    const struct weft_waiter *first = vcpu->rings[WEFT_SLOT(WEFT_PRIORITY_URGENT((int)index))];
    return first != NULL && !takes_turns(first->fiber) ? first->fiber : NULL;
}

/* Returns false if it has only just begun to, when a `decide` may be under way unwatched. */
static bool watch(struct weft_vcpu *vcpu)
{
    if (vcpu->bands == &watched_bands) {
        return true;
    }
    for (unsigned index = 0; index < PROBES; index++) {
        clear_probe(index);
    }
    watched_bands = *vcpu->bands;
    decide = watched_bands.decide;
    watched_bands.decide = decide_and_watch;
    weft_key_t key = weft_port_lock(NULL);
    vcpu->bands = &watched_bands;
    bool is_settled = vcpu->head.undecided == 0;
    weft_port_unlock(key);
    return is_settled;
}

/* The time since the last check goes to the highest of those who have run and not ended their turn.
 * Whoever it has preempted was only waiting. */
struct weft_turn_probe *weft_hog_sample_bands(struct weft_vcpu *vcpu)
{
    if (!watch(vcpu)) {
        return NULL;
    }
    uint64_t now = weft_now();
    struct weft_turn_probe *suspect = NULL;
    for (unsigned index = 0; index < PROBES; index++) {
        struct weft_turn_probe *probe = &probes[index];
        weft_key_t key = weft_port_lock(NULL);
        const struct weft_fiber *subject = subject_of(vcpu, index);
        if (subject == NULL) {
            clear_probe(index);
        } else if (subject != probe->context) {
            *probe = (struct weft_turn_probe){.context = subject};
            probes_out |= (probe_set_t)1 << index;
            vcpu->ready |= WEFT_READY_WANTED;
        } else if ((probe->has_run || subject == vcpu->head.current) &&
                   (suspect == NULL || subject->priority_bit >= suspect->context->priority_bit)) {
            suspect = probe;
        }
        probe->has_run = subject == vcpu->head.next;
        weft_port_unlock(key);
    }
    if (suspect != NULL) {
        suspect->us += now - last_check;
    }
    last_check = weft_now(); /* after the probes, so that no time is too long */
    return suspect;
}

#endif
