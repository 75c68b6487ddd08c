/* The objects that ISRs share with fibers in the stress test, and their accounts. */
#include "stress.h"

#define ALL_FLAGS 0xfU
#define BLOCKS 2U
#define SEM_MAX 3U

struct actor stress_actors[ACTORS];
weft_cond_t stress_cond;
weft_fiber_t stress_bystander;
unsigned stress_waits;
bool stress_ending;

static weft_sem_t sems[SEMS] = {WEFT_SEM_INIT_MAX(0, 1), WEFT_SEM_INIT_MAX(0, SEM_MAX)};
static const size_t capacities[CHANS] = {0, 1, 3};
static uint32_t small_buffer[1];
static uint32_t large_buffer[3];
static weft_chan_t chans[CHANS] = {WEFT_CHAN_INIT(NULL, sizeof(uint32_t), 0),
                                   WEFT_CHAN_INIT(small_buffer, sizeof(uint32_t), 1),
                                   WEFT_CHAN_INIT(large_buffer, sizeof(uint32_t), 3)};
static weft_events_t events = WEFT_EVENTS_INIT(ALL_FLAGS);
static uint32_t flags_held;
WEFT_POOL(pool, BLOCKS, sizeof(void *));

void stress_fail(const char *file, int line, const char *condition)
{
    weft_sim_mask(WEFT_SIM_MASK_ALL);
    printf("%s:%d: failed: %s\n", file, line, condition);
    exit(1);
}

static bool is_worker(const struct actor *actor)
{
    return actor < stress_actors + WORKERS;
}

void stress_begin_wait(struct actor *self, weft_deadline_t deadline)
{
    if (is_worker(self)) {
        stress_waits++;
    }
    self->deadline = deadline;
    self->waiting = true;
}

bool stress_end_wait(struct actor *self, int result)
{
    self->waiting = false;
    self->wants = (struct wants){0};
    if (is_worker(self)) {
        stress_waits++;
    }
    if (result == -EINTR) {
        MUST(__atomic_exchange_n(&self->interrupted, false, __ATOMIC_RELAXED));
    } else if (result == -ECANCELED && !stress_ending) {
        weft_sim_mask_t mask = weft_sim_mask(WEFT_SIM_MASK_ALL);
        MUST(self->shut_down && weft_shutdown(self->fiber, false) == 0);
        self->shut_down = false;
        weft_sim_unmask(mask);
    } else if (result == -ETIMEDOUT) {
        MUST(weft_now() >= self->deadline.private_);
    } else {
        MUST(result == 0 || result == -ECANCELED || (result == -EPIPE && stress_ending));
    }
    return result == 0;
}

static void give(struct actor *self, unsigned index)
{
    uint32_t count = pick(4) == 0 ? 2 : 1;
    int error = count == 1 ? weft_sem_give(&sems[index]) : weft_sem_give_many(&sems[index], count);
    MUST(error == 0 || error == -EOVERFLOW);
    self->permits[index] += error == 0 ? count : 0;
    MUST(weft_sem_count(&sems[index]) <= SEM_MAX);
}

static void take(struct actor *self, unsigned index, weft_deadline_t deadline)
{
    self->wants.take = 1U << index;
    self->permits[index] -= stress_end_wait(self, weft_sem_take(&sems[index], deadline));
}

/* An item names its sender, and rises with each send. */
static uint32_t next_item(struct actor *self)
{
    return ++self->last_sent * ACTORS + (uint32_t)(self - stress_actors);
}

static void note_received(struct actor *self, unsigned index, uint32_t item)
{
    uint32_t *last = &self->last_received[index][item % ACTORS];
    MUST(item > *last);
    *last = item;
    self->items[index] -= item;
}

static void send(struct actor *self, unsigned index, weft_deadline_t deadline)
{
    uint32_t item = next_item(self);
    self->wants.send = 1U << index;
    if (stress_end_wait(self, weft_chan_send(&chans[index], &item, deadline))) {
        self->items[index] += item;
    }
}

static bool receive(struct actor *self, unsigned index, weft_deadline_t deadline)
{
    uint32_t item = 0;
    self->wants.recv = 1U << index;
    if (stress_end_wait(self, weft_chan_recv(&chans[index], &item, deadline))) {
        note_received(self, index, item);
        return true;
    }
    MUST(item == 0);
    return false;
}

static struct wants want_flags(void)
{
    unsigned mode = pick(3) == 0 ? WEFT_EVENTS_ALL : WEFT_EVENTS_ANY;
    return (struct wants){.flags = 1 + pick(ALL_FLAGS), .mode = mode | WEFT_EVENTS_CONSUME};
}

static bool satisfy(uint32_t flags, struct wants wants)
{
    flags &= wants.flags;
    return (wants.mode & WEFT_EVENTS_ALL) != 0 ? flags == wants.flags : flags != 0;
}

static void note_flags(struct actor *self, struct wants wants, uint32_t matched)
{
    MUST(satisfy(matched, wants) && (matched & ~wants.flags) == 0);
    MUST((__atomic_fetch_or(&flags_held, matched, __ATOMIC_RELAXED) & matched) == 0);
    self->flags |= matched;
}

static void return_flags(struct actor *self)
{
    __atomic_fetch_and(&flags_held, ~self->flags, __ATOMIC_RELAXED);
    weft_events_set(&events, self->flags);
    self->flags = 0;
}

static void trade_flags(struct actor *self, weft_deadline_t deadline)
{
    if (self->flags != 0) {
        return_flags(self);
        return;
    }
    struct wants wants = self->wants = want_flags();
    uint32_t matched = 0;
    if (stress_end_wait(self,
                        weft_events_wait(&events, wants.flags, wants.mode, &matched, deadline))) {
        note_flags(self, wants, matched);
    }
}

static void trade_block(struct actor *self, weft_deadline_t deadline)
{
    if (self->block != NULL) {
        MUST(*(struct actor **)self->block == self && weft_pool_free(&pool, self->block) == 0);
        self->block = NULL;
        return;
    }
    self->wants.block = true;
    if (stress_end_wait(self, weft_pool_alloc(&pool, &self->block, deadline))) {
        *(struct actor **)self->block = self;
    }
}

static void select_one(struct actor *self, weft_deadline_t deadline)
{
    unsigned sem = pick(SEMS);
    unsigned out = pick(CHANS);
    unsigned in = (out + 1 + pick(CHANS - 1)) % CHANS;
    struct wants wants = want_flags();
    wants.take = 1U << sem;
    wants.send = 1U << out;
    wants.recv = 1U << in;
    self->wants = wants;
    uint32_t sent = next_item(self);
    uint32_t received = 0;
    uint32_t matched = 0;
    weft_case_t cases[] = {weft_case_take(&sems[sem]), weft_case_send(&chans[out], &sent),
                           weft_case_recv(&chans[in], &received),
                           weft_case_events(&events, wants.flags, wants.mode, &matched)};
    int chosen = weft_select(cases, 4, deadline);
    chosen = stress_end_wait(self, chosen < 0 ? chosen : cases[chosen].result) ? chosen : -1;
    MUST((received != 0) == (chosen == 2) && (matched != 0) == (chosen == 3));
    if (chosen == 0) {
        self->permits[sem]--;
    } else if (chosen == 1) {
        self->items[out] += sent;
    } else if (chosen == 2) {
        note_received(self, in, received);
    } else if (chosen == 3) {
        note_flags(self, wants, matched);
    }
}

static void disturb(struct actor *worker)
{
    uint32_t kind = pick(12);
    if (kind >= 8) {
        stress_resume(worker);
    } else if (stress_ending && kind < 2) {
        weft_chan_close(&chans[pick(CHANS)]);
    } else if (kind == 0) {
        weft_preempt_disable();
        worker->shut_down = true;
        worker->suspended = false;
        MUST(weft_shutdown(worker->fiber, true) == 0);
        weft_preempt_enable();
    } else if (kind == 1) {
        int error = weft_interrupt(stress_bystander, EINTR);
        MUST(error == 0 || error == -ESRCH);
    } else if (kind <= 3) {
        (kind == 2 ? weft_cond_signal : weft_cond_broadcast)(&stress_cond);
    } else if (!__atomic_exchange_n(&worker->interrupted, true, __ATOMIC_RELAXED)) {
        MUST(weft_interrupt(worker->fiber, EINTR) == 0);
    }
}

void stress_operate(struct actor *self, weft_deadline_t deadline)
{
    stress_begin_wait(self, deadline);
    switch (pick(8)) {
    case 0:
        give(self, pick(SEMS));
        break;
    case 1:
        take(self, pick(SEMS), deadline);
        break;
    case 2:
        send(self, pick(CHANS), deadline);
        break;
    case 3:
        receive(self, pick(CHANS), deadline);
        break;
    case 4:
        trade_flags(self, deadline);
        break;
    case 5:
        trade_block(self, deadline);
        break;
    case 6:
        select_one(self, deadline);
        break;
    default:
        disturb(&stress_actors[pick(WORKERS)]);
    }
    self->waiting = false;
}

bool stress_any_held_up(void)
{
    bool any = false;
    for (unsigned i = 0; i < WORKERS; i++) {
        any = any || stress_actors[i].shut_down ||
              weft_fiber_state(stress_actors[i].fiber) == WEFT_SUSPENDED;
    }
    return any;
}

static bool another_waits_to_receive(const struct actor *sender, unsigned chan_bit)
{
    for (const struct actor *other = stress_actors; is_worker(other); other++) {
        if (other != sender && (other->wants.recv & chan_bit) != 0 && !other->shut_down &&
            weft_fiber_state(other->fiber) == WEFT_WAITING) {
            return true;
        }
    }
    return false;
}

void stress_audit_wait(const struct actor *worker)
{
    const struct wants wants = worker->wants;
    MUST(!worker->interrupted);
    for (unsigned i = 0; i < SEMS; i++) {
        MUST((wants.take >> i & 1U) == 0 || weft_sem_count(&sems[i]) == 0);
    }
    for (unsigned i = 0; i < CHANS; i++) {
        MUST((wants.recv >> i & 1U) == 0 || weft_chan_count(&chans[i]) == 0);
        MUST((wants.send >> i & 1U) == 0 || weft_chan_count(&chans[i]) == capacities[i]);
    }
    MUST(!another_waits_to_receive(worker, wants.send));
    MUST(wants.flags == 0 || !satisfy(weft_events_get(&events), wants));
    void *block;
    MUST(!wants.block || weft_pool_alloc(&pool, &block, WEFT_NO_WAIT) == -ETIMEDOUT);
}

void stress_settle_accounts(void)
{
    struct actor *drainer = &stress_actors[ACTORS - 1];
    drainer->deadline = WEFT_NO_WAIT;
    for (unsigned i = 0; i < CHANS; i++) {
        while (receive(drainer, i, WEFT_NO_WAIT)) {
        }
    }
    struct actor total = {0};
    for (struct actor *actor = stress_actors; actor != stress_actors + ACTORS; actor++) {
        for (unsigned i = 0; i < SEMS; i++) {
            total.permits[i] += actor->permits[i];
        }
        for (unsigned i = 0; i < CHANS; i++) {
            total.items[i] += actor->items[i];
        }
        MUST((weft_events_get(&events) & actor->flags) == 0);
        return_flags(actor);
        MUST(actor->block == NULL || weft_pool_free(&pool, actor->block) == 0);
    }
    for (unsigned i = 0; i < SEMS; i++) {
        MUST(total.permits[i] == weft_sem_count(&sems[i]));
    }
    for (unsigned i = 0; i < CHANS; i++) {
        MUST(total.items[i] == 0);
    }
    MUST(weft_events_get(&events) == ALL_FLAGS);
    void *block;
    for (unsigned i = 0; i <= BLOCKS; i++) {
        MUST(weft_pool_alloc(&pool, &block, WEFT_NO_WAIT) == (i < BLOCKS ? 0 : -ETIMEDOUT));
    }
}
