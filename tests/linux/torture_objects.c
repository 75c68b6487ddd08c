/* The torture test's steps on shared objects. What a lock guards is plain memory, so that the
 * thread sanitizer sees any ordering that is missing. */
#include "torture.h"

#include <string.h>

#define SEMAPHORES 2
#define PERMITS 3
#define FLAGS 4U
#define ALL_FLAGS ((1U << FLAGS) - 1)
#define BLOCKS 3
#define MUTEXES 3
#define SEATS 2

struct message {
    uint64_t number;
    uint64_t sender;
    uint64_t digest;
};

/* Something that at most one worker may have at a time. */
struct token {
    const struct worker *holder;
    uint64_t uses;
    uint64_t expected_uses; /* relaxed */
};

static struct {
    weft_sem_t sem;
    int holders;
} permits[SEMAPHORES];

static weft_chan_t channels[CHANNELS];
static weft_events_t events = WEFT_EVENTS_INIT(ALL_FLAGS);
static struct token flags[FLAGS];
WEFT_POOL(pool, BLOCKS, 4 * sizeof(struct worker *));
static weft_mutex_t mutexes[MUTEXES] = {WEFT_MUTEX_INIT_RECURSIVE};
static struct token guarded[MUTEXES];

static struct {
    weft_mutex_t mutex;
    weft_cond_t vacancy;
    int taken;
} seats;

static struct {
    weft_rwlock_t lock;
    struct token writing;
    int readers;
} book;

static void seize(struct token *token, const struct worker *worker)
{
    CHECK(token->holder == NULL);
    token->holder = worker;
    token->uses++;
    ADD(token->expected_uses, 1);
}

static void surrender(struct token *token, const struct worker *worker)
{
    CHECK(token->holder == worker);
    token->holder = NULL;
}

static void use_permits(struct worker *worker, size_t which)
{
    weft_sem_t *sem = &permits[which].sem;
    int held = 1;
    if (pick(worker, 8) == 0) {
        held += torture_succeeded(worker, weft_sem_take(sem, torture_deadline(worker, false)));
    }
    CHECK(ADD(permits[which].holders, held) <= PERMITS);
    torture_linger(worker);
    ADD(permits[which].holders, -held);
    CHECK_OK(held == 1 ? weft_sem_give(sem) : weft_sem_give_many(sem, 2));
    count(worker, 1);
}

void step_semaphore(struct worker *worker)
{
    size_t which = pick(worker, SEMAPHORES);
    weft_deadline_t deadline = torture_deadline(worker, true);
    if (torture_succeeded(worker, weft_sem_take(&permits[which].sem, deadline))) {
        use_permits(worker, which);
    }
}

static uint64_t digest_of(const struct message *message)
{
    uint64_t mixed = (message->number * MOST_WORKERS + message->sender) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 29U;
}

static struct message next_message(const struct worker *worker)
{
    struct message message = {worker->sent + 1, worker->index, 0};
    message.digest = digest_of(&message);
    return message;
}

static void note_sent(struct worker *worker, const struct message *message)
{
    worker->sent++;
    worker->sent_sum += message->digest;
}

/* Whole, and later than the last from that sender on that channel. */
static void note_received(struct worker *worker, size_t which, const struct message *message)
{
    CHECK(message->digest == digest_of(message) && message->sender < MOST_WORKERS);
    uint64_t *last = &worker->last_received[which][message->sender];
    CHECK(message->number > *last);
    *last = message->number;
    worker->received_sum += message->digest;
}

void step_channel(struct worker *worker)
{
    size_t which = pick(worker, CHANNELS);
    weft_deadline_t deadline = torture_deadline(worker, false);
    struct message message = next_message(worker);
    if (pick(worker, 2) == 0) {
        if (torture_succeeded(worker, weft_chan_send(&channels[which], &message, deadline))) {
            note_sent(worker, &message);
        }
    } else if (torture_succeeded(worker, weft_chan_recv(&channels[which], &message, deadline))) {
        note_received(worker, which, &message);
    } else {
        CHECK_EQ(message.digest, next_message(worker).digest);
    }
}

static void use_flags(struct worker *worker, uint32_t held)
{
    for (unsigned bit = 0; bit < FLAGS; bit++) {
        if ((held >> bit & 1U) != 0) {
            seize(&flags[bit], worker);
        }
    }
    torture_linger(worker);
    for (unsigned bit = 0; bit < FLAGS; bit++) {
        if ((held >> bit & 1U) != 0) {
            surrender(&flags[bit], worker);
        }
    }
    weft_events_set(&events, held);
    count(worker, 1);
}

void step_events(struct worker *worker)
{
    uint32_t mask = 1 + pick(worker, ALL_FLAGS);
    bool all = pick(worker, 2) == 0;
    unsigned mode = WEFT_EVENTS_CONSUME | (all ? WEFT_EVENTS_ALL : WEFT_EVENTS_ANY);
    uint32_t held = 0;
    weft_deadline_t deadline = torture_deadline(worker, true);
    if (torture_succeeded(worker, weft_events_wait(&events, mask, mode, &held, deadline))) {
        CHECK(all ? held == mask : held != 0 && (held & ~mask) == 0);
        use_flags(worker, held);
    }
}

void step_select(struct worker *worker)
{
    enum { SEND, RECEIVE, TAKE, CONSUME };
    size_t out = pick(worker, CHANNELS);
    size_t in = (out + 1 + pick(worker, CHANNELS - 1)) % CHANNELS;
    size_t which = pick(worker, SEMAPHORES);
    struct message outgoing = next_message(worker);
    struct message incoming = {0, 0, 0};
    uint32_t held = 0;
    weft_case_t cases[] = {
        weft_case_send(&channels[out], &outgoing), weft_case_recv(&channels[in], &incoming),
        weft_case_take(&permits[which].sem),
        weft_case_events(&events, 1U << pick(worker, FLAGS), WEFT_EVENTS_CONSUME, &held)};
    cases[pick(worker, COUNT_OF(cases))] = (weft_case_t){0};
    int chosen = weft_select(cases, COUNT_OF(cases), torture_deadline(worker, true));
    CHECK((incoming.number != 0) == (chosen == RECEIVE) && (held != 0) == (chosen == CONSUME));
    if (!torture_succeeded(worker, chosen < 0 ? chosen : cases[chosen].result)) {
        return;
    }
    if (chosen == SEND) {
        note_sent(worker, &outgoing);
    } else if (chosen == RECEIVE) {
        note_received(worker, in, &incoming);
    } else if (chosen == TAKE) {
        use_permits(worker, which);
    } else {
        use_flags(worker, held);
    }
}

void step_pool(struct worker *worker)
{
    void *block;
    if (torture_succeeded(worker, weft_pool_alloc(&pool, &block, torture_deadline(worker, true)))) {
        CHECK(block != NULL);
        const struct worker *stamp[4] = {worker, worker, worker, worker};
        memcpy(block, stamp, sizeof stamp);
        torture_linger(worker);
        CHECK(memcmp(block, stamp, sizeof stamp) == 0);
        CHECK_OK(weft_pool_free(&pool, block));
        count(worker, 1);
    }
}

/* In rising order, which makes chains of inheritance and no deadlock. */
static void lock_from(struct worker *worker, uint32_t which)
{
    weft_mutex_t *mutex = &mutexes[which];
    if (pick(worker, 2) == 0) {
        weft_mutex_lock(mutex);
        count(worker, 1);
    } else if (!torture_succeeded(worker,
                                  weft_mutex_lock_until(mutex, torture_deadline(worker, true)))) {
        return;
    }
    seize(&guarded[which], worker);
    if (which == 0) {
        weft_mutex_lock(mutex);
        weft_mutex_unlock(mutex);
        count(worker, 2);
    }
    if (which + 1 < MUTEXES && pick(worker, 3) == 0) {
        lock_from(worker, which + 1);
    } else {
        torture_linger(worker);
    }
    surrender(&guarded[which], worker);
    weft_mutex_unlock(mutex);
    count(worker, 1);
}

void step_mutex(struct worker *worker)
{
    lock_from(worker, pick(worker, MUTEXES));
}

void step_cond(struct worker *worker)
{
    bool seated = true;
    weft_mutex_lock(&seats.mutex);
    while (seated && seats.taken == SEATS) {
        weft_deadline_t deadline = torture_deadline(worker, true);
        seated = torture_succeeded(worker, weft_cond_wait(&seats.vacancy, &seats.mutex, deadline));
    }
    seats.taken += seated;
    CHECK(seats.taken <= SEATS);
    weft_mutex_unlock(&seats.mutex);
    count(worker, 2);
    if (seated) {
        torture_linger(worker);
        weft_mutex_lock(&seats.mutex);
        seats.taken--;
        weft_mutex_unlock(&seats.mutex);
        (pick(worker, 4) == 0 ? weft_cond_broadcast : weft_cond_signal)(&seats.vacancy);
        count(worker, 3);
    }
}

void step_rwlock(struct worker *worker)
{
    bool writing = pick(worker, 4) == 0;
    weft_deadline_t deadline = torture_deadline(worker, true);
    int result = (writing ? weft_rwlock_write : weft_rwlock_read)(&book.lock, deadline);
    if (!torture_succeeded(worker, result)) {
        return;
    }
    if (writing) {
        seize(&book.writing, worker);
        torture_linger(worker);
        CHECK_EQ(LOAD(book.readers), 0);
        surrender(&book.writing, worker);
    } else {
        ADD(book.readers, 1);
        uint64_t edition = book.writing.uses;
        torture_linger(worker);
        CHECK(book.writing.holder == NULL && book.writing.uses == edition);
        ADD(book.readers, -1);
    }
    weft_rwlock_unlock(&book.lock);
    count(worker, 1);
}

void torture_objects_prepare(void)
{
    static const size_t capacities[CHANNELS] = {0, 1, 8};
    static struct message buffers[CHANNELS][8];
    for (size_t i = 0; i < CHANNELS; i++) {
        CHECK_OK(weft_chan_init(&channels[i], buffers[i], sizeof(struct message), capacities[i]));
    }
    for (size_t i = 0; i < SEMAPHORES; i++) {
        CHECK_OK(weft_sem_init_max(&permits[i].sem, PERMITS, PERMITS));
    }
}

static void audit_tokens(const struct token *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CHECK(tokens[i].holder == NULL);
        CHECK_EQ(tokens[i].uses, tokens[i].expected_uses);
    }
}

static void audit_messages(void)
{
    struct message message;
    for (size_t i = 0; i < CHANNELS; i++) {
        while (weft_chan_recv(&channels[i], &message, WEFT_NO_WAIT) == 0) {
            note_received(&torture.workers[0], i, &message);
        }
    }
    uint64_t balance = 0;
    for (size_t i = 0; i < torture.worker_count; i++) {
        balance += torture.workers[i].sent_sum - torture.workers[i].received_sum;
    }
    CHECK_EQ(balance, 0);
}

void torture_objects_audit(void)
{
    for (size_t i = 0; i < SEMAPHORES; i++) {
        CHECK_EQ(weft_sem_count(&permits[i].sem), PERMITS);
    }
    audit_messages();
    CHECK_EQ(weft_events_get(&events), ALL_FLAGS);
    void *block;
    for (int i = 0; i <= BLOCKS; i++) {
        CHECK_EQ(weft_pool_alloc(&pool, &block, WEFT_NO_WAIT), i < BLOCKS ? 0 : -ETIMEDOUT);
    }
    audit_tokens(flags, FLAGS);
    audit_tokens(guarded, MUTEXES);
    audit_tokens(&book.writing, 1);
    CHECK_EQ(seats.taken, 0);
}
