/* The urgent and background bands: who runs when fibers may preempt each other.
 *
 * The head's `next` is whoever has the CPU or is about to get it. It changes only under the lock. A
 * cooperative fiber that is preempted keeps its turn, and no other may run until it gives that up.
 * Meanwhile WEFT_READY_WANTED leads each fiber that leaves the CPU to a NULL `next`, and so here.
 */
#include "sleep_queue.h"
#include "wait.h"

#if WEFT_PORT_PREEMPTS

/* It goes by a fiber's own priority: inheritance changes no fiber's kind. */
WEFT_INLINE bool is_cooperative(const struct weft_fiber *fiber)
{
    int priority = fiber->base_priority;
    __asm__("" : "+r"(priority)); /* or GCC compares bytes, which takes a step more */
    return priority >= WEFT_PRIORITY_MIN && priority <= WEFT_PRIORITY_CALLBACKS;
}

WEFT_INLINE bool allows_preemption(const struct weft_fiber *fiber)
{
    return weft_block_of(fiber)->preempt_depth == 0;
}

/* The values of the head's `undecided`. */
enum { DECIDED, DECIDING, OUT_OF_DATE };

static void reconsider(void)
{
    struct weft_vcpu_head *head = weft_vcpu_head();
    if (head->idle == NULL) {
        return;
    }
    if (head->undecided == DECIDED) {
        weft_port_request_switch();
    }
    head->undecided = OUT_OF_DATE;
}

/* Apart, so that on_ready saves no return address. */
static WEFT_NOINLINE struct weft_fiber *leave_to_decide(struct weft_fiber *fiber)
{
    reconsider();
    return fiber;
}

/* Settles the plain cases itself: a fiber that is alone at its priority, and free to run. A build
 * with statistics leaves all to decide, which tells them of each switch. */
static struct weft_fiber *on_ready(struct weft_fiber *fiber)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *rival = vcpu->head.next;
    if (WEFT_UNLIKELY(rival == NULL)) {
        return leave_to_decide(fiber);
    }
    if (fiber->priority_bit <= rival->priority_bit) {
        return fiber;
    }
    bool must_wait = false;
    if (WEFT_UNLIKELY(is_cooperative(fiber))) {
        if (is_cooperative(rival)) {
            return fiber;
        }
        must_wait = vcpu->turn_holder != NULL;
    }
    if (WEFT_UNLIKELY(vcpu->head.holds != 0)) {
        vcpu->head.undecided = OUT_OF_DATE; /* the end of the hold asks for the choice */
        return fiber;
    }
    if (WEFT_UNLIKELY(WEFT_INSIGHT || must_wait || fiber->waiter.next != &fiber->waiter ||
                      rival != vcpu->head.current || !allows_preemption(rival))) {
        return leave_to_decide(fiber);
    }
    if (is_cooperative(rival)) {
        WEFT_BRANCH();
        vcpu->turn_holder = rival;
        vcpu->ready |= WEFT_READY_WANTED;
    }
    vcpu->head.next = fiber;
    weft_port_request_switch();
    return fiber;
}

/* A fiber may now be running as a cooperative one during another's turn, which on_ready takes to be
 * impossible. So until decide has put that right, it gets every wake. */
static void on_new_priority(void)
{
    weft_port_vcpu()->on_ready = leave_to_decide;
    reconsider();
}

/* A cancellation has been long enough under the mask, so the choice is left to decide.
 *
 * A waiter that gives up on a mutex cannot preempt the owner that has its priority, so it cannot
 * take that back itself. Its waiter is free until it runs, which is after decide. */
static void on_cancel(struct weft_fiber *fiber, struct weft_waitq *queue)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_runq_append(vcpu, fiber);
    if (queue->kind == WEFT_WAIT_MUTEX) {
        fiber->waiter.data = queue;
        fiber->waiter.lower = vcpu->gave_up;
        vcpu->gave_up = &fiber->waiter;
    }
    reconsider();
}

/* Callbacks share data with cooperative fibers, so for them the idle context becomes one. */
static void raise_idle(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *idle = vcpu->head.idle;
    weft_key_t key = weft_port_lock(NULL);
    vcpu->callbacks_are_due = true;
    if (!is_cooperative(idle)) {
        idle->base_priority = WEFT_PRIORITY_CALLBACKS;
        weft_runq_set_priority(vcpu, idle, WEFT_PRIORITY_CALLBACKS);
        weft_runq_append(vcpu, idle);
    }
    weft_port_unlock(key);
}

/* Under the lock. The next cooperative fiber has a turn before more callbacks, however late. */
static void end_callbacks(struct weft_vcpu *vcpu, struct weft_fiber *idle)
{
    vcpu->successor = weft_runq_below(vcpu, WEFT_PRIORITY_BIT(WEFT_PRIORITY_CALLBACKS));
    if (!vcpu->callbacks_are_due) {
        weft_runq_remove(vcpu, idle, true);
        idle->base_priority = WEFT_PRIORITY_IDLE;
        idle->priority_bit = WEFT_PRIORITY_BIT(WEFT_PRIORITY_IDLE);
    }
}

static void run_fibers(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_fiber *idle = vcpu->head.idle;
    do {
        bool is_raised = is_cooperative(idle);
        vcpu->callbacks_are_due = false;
        if (is_raised && weft_timers_serve != NULL) {
            weft_timers_serve(vcpu);
        }
        weft_key_t key = weft_port_lock(NULL);
        if (is_raised) {
            end_callbacks(vcpu, idle);
        }
        weft_preempt_set_holds(0);
        weft_leave_for(NULL, idle, vcpu, key);
        weft_preempt_set_holds(1);
    } while (is_cooperative(idle));
}

/* Under the lock. The highest fiber that does not have to wait for a turn, now at the head of its
 * ring; or NULL if an ISR has come between, and it must be tried again. */
static struct weft_fiber *choose(struct weft_vcpu *vcpu, weft_key_t key)
{
    const struct weft_fiber *holder = vcpu->turn_holder;
    struct weft_fiber *fiber = weft_runq_first(vcpu);
    while (holder != NULL && fiber != holder && is_cooperative(fiber)) {
        struct weft_waiter *behind = fiber->waiter.next;
        if (behind == *fiber->ring) {
            fiber = weft_runq_below(vcpu, fiber->priority_bit);
        } else {
            fiber = behind->fiber;
            if (fiber == holder || !is_cooperative(fiber)) {
                weft_ring_unlink(behind->prev, behind->next);
                weft_ring_append(*fiber->ring, behind);
                weft_runq_promote(fiber);
            }
        }
        weft_port_pause(key);
        if (vcpu->head.undecided != DECIDING) {
            return NULL;
        }
    }
    return fiber;
}

/* Whether weft_preempt_disable lets a context go on. It does not if that has been suspended, or has
 * made itself cooperative during another's turn. */
WEFT_INLINE bool may_keep_cpu(const struct weft_vcpu *vcpu, const struct weft_fiber *fiber)
{
    if (allows_preemption(fiber) ||
        (fiber != vcpu->head.idle && weft_fiber_is_parked(vcpu, fiber))) {
        return false;
    }
    return !is_cooperative(fiber) || vcpu->turn_holder == NULL || vcpu->turn_holder == fiber;
}

/* Under the lock, for a context that has given up the CPU. */
static void end_turn(struct weft_vcpu *vcpu, struct weft_fiber *fiber)
{
    if (vcpu->turn_holder == fiber) {
        vcpu->turn_holder = NULL;
        if (fiber != vcpu->head.idle && (fiber->status & WEFT_STATUS_SUSPENDED) != 0) {
            weft_suspend_settle(vcpu, fiber);
        }
    }
}

/* Under the lock, which it lets go of for each piece of work. */
static void catch_up(struct weft_vcpu *vcpu, weft_key_t key)
{
    for (;;) {
        const struct weft_waiter *waiter = vcpu->gave_up;
        weft_deferred_t deferred = vcpu->deferred;
        if (waiter == NULL && deferred == NULL && vcpu->attention == 0) {
            return;
        }
        vcpu->gave_up = waiter != NULL ? waiter->lower : NULL;
        weft_port_unlock(key);
        if (waiter != NULL) {
            weft_mutex_disinherit(waiter->data);
        } else if (deferred != NULL) {
            vcpu->deferred = NULL;
            vcpu->successor = deferred(vcpu->deferred_for, vcpu);
        } else {
            weft_vcpu_serve(vcpu);
        }
        weft_port_lock(NULL);
    }
}

static bool decide(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    struct weft_vcpu_head *head = &vcpu->head;
    if (head->idle == NULL) {
        return false;
    }
    WEFT_STORE_RELAXED(head->undecided, OUT_OF_DATE);
    if (head->holds != 0) {
        return false;
    }
    weft_key_t key = weft_port_lock(NULL);
    struct weft_fiber *current = head->current;
    bool is_preempted = head->next == current;
    bool has_left = head->next == NULL;
    if (has_left) {
        end_turn(vcpu, current);
    }
    struct weft_fiber *holder = vcpu->turn_holder;
    if (holder != NULL && !is_cooperative(holder)) {
        end_turn(vcpu, holder); /* it has been moved to another band */
    }
    if (is_preempted && vcpu->turn_holder == NULL && is_cooperative(current)) {
        vcpu->turn_holder = current;
    }
    head->next = NULL; /* on_ready leaves everything to this call */
    vcpu->on_ready = on_ready;

    struct weft_fiber *chosen;
    do {
        catch_up(vcpu, key);
        head->undecided = DECIDING;
        struct weft_fiber *successor = vcpu->successor;
        vcpu->successor = NULL;
        if (successor != NULL && vcpu->turn_holder == NULL && is_cooperative(successor)) {
            vcpu->turn_holder = successor;
        }
        vcpu->postponed = is_preempted && may_keep_cpu(vcpu, current);
        chosen = vcpu->postponed ? current : choose(vcpu, key);
    } while (chosen == NULL);

    if (has_left) {
        weft_observe_switch(vcpu, chosen);
    } else {
        weft_observe_preemption(vcpu, chosen);
    }
    vcpu->ready &= ~WEFT_READY_WANTED;
    vcpu->ready |= WEFT_INSIGHT || vcpu->turn_holder != NULL ? WEFT_READY_WANTED : 0;
    head->next = chosen;
    head->undecided = DECIDED;
    weft_port_unlock(key);
    return chosen != current;
}

static const struct weft_bands bands = {decide,    reconsider, on_new_priority,
                                        on_cancel, raise_idle, run_fibers};

static int begin(void)
{
    struct weft_vcpu *vcpu = weft_port_vcpu();
    weft_key_t key = weft_port_lock(NULL);
    if (vcpu->bands == NULL) {
        vcpu->bands = &bands;
        vcpu->on_ready = on_ready;
        vcpu->rings[WEFT_SLOT_WANTED] = NULL;
        if (vcpu->head.idle != NULL && vcpu->head.current == vcpu->head.idle) {
            raise_idle(); /* it may be in a callback, and have yet to set the alarm */
            weft_vcpu_alarm(vcpu);
        }
        reconsider();
    }
    weft_port_unlock(key);
    return 0;
}

#else

static int begin(void)
{
    return WEFT_PORT_HAS_ISRS ? -WEFT_ENOTSUP : 0;
}

#endif

int weft_use_band_(int priority)
{
    bool urgent = priority >= WEFT_PRIORITY_URGENT(0) && priority <= WEFT_PRIORITY_HIGHEST;
    bool background = priority >= WEFT_PRIORITY_LOWEST &&
                      priority < WEFT_PRIORITY_BACKGROUND(WEFT_BACKGROUND_PRIORITIES);
    return urgent || background ? begin() : -WEFT_EINVAL;
}
