/* What actors do to one byte stream, and the ledger of it. A byte names its write and its place in
 * that, so the ledger needs no order among the writers. */
#include "sweep.h"

#define RING 4U
#define HALF (RING / 2U) /* also the trigger level */
#define MAX_WRITES 8U
#define MAX_BYTES 8U
#define SPOILED 0xffU

static uint8_t ring[RING];
static weft_stream_t stream;

static struct ledger {
    uint8_t written[MAX_WRITES]; /* a bit for each byte */
    uint8_t read[MAX_WRITES];
    uint8_t writes;
    uint8_t writers; /* whose calls are under way */
    uint8_t device_at;
    bool overrun;
    bool overrun_reported;
    bool closed;
} ledger;

/* Returns the entry as it was. */
static unsigned enter(uint8_t *entry, int change)
{
    weft_critical_t earlier = weft_critical_enter();
    unsigned before = *entry;
    *entry = (uint8_t)(before + (unsigned)change);
    weft_critical_leave(earlier);
    return before;
}

/* Returns the number of the write. */
static unsigned make_bytes(uint8_t *bytes, unsigned count)
{
    unsigned number = enter(&ledger.writes, 1);
    EXPECT(number < MAX_WRITES, "too many writes for the ledger");
    for (unsigned i = 0; i < count; i++) {
        bytes[i] = (uint8_t)(number * MAX_BYTES + i);
    }
    return number;
}

/* Gives 0 for each outcome that the ledger accounts for. */
static int outcome(int result)
{
    ledger.overrun_reported = ledger.overrun_reported || result == -EOVERFLOW;
    bool is_right = result > 0 || (result == -EPIPE && ledger.closed) ||
                    (result == -EOVERFLOW && ledger.overrun);
    return is_right ? 0 : result;
}

static int write_bytes(const struct actor *actor, unsigned count)
{
    uint8_t bytes[MAX_BYTES];
    unsigned number = make_bytes(bytes, count);
    bool has_rival = enter(&ledger.writers, 1) != 0;
    int result = weft_stream_write(&stream, bytes, count, actor->deadline);
    enter(&ledger.writers, -1);
    ledger.written[number] = (uint8_t)(result > 0 ? (1U << (unsigned)result) - 1U : 0);
    return result == -EBUSY && has_rival ? 0 : outcome(result);
}

static int run_write(struct actor *actor)
{
    return write_bytes(actor, HALF);
}

static int run_write_too_much(struct actor *actor)
{
    return write_bytes(actor, RING + HALF);
}

static bool can_write(const struct actor *actor)
{
    (void)actor;
    return ledger.closed || weft_stream_count(&stream) <= HALF;
}

static int read_bytes(weft_deadline_t deadline)
{
    uint8_t bytes[RING];
    int result = weft_stream_read(&stream, bytes, RING, deadline);
    for (int i = 0; i < result; i++) {
        EXPECT(bytes[i] < MAX_WRITES * MAX_BYTES, "a spoiled byte was read");
        unsigned bit = 1U << bytes[i] % MAX_BYTES;
        unsigned before = enter(&ledger.read[bytes[i] / MAX_BYTES], (int)bit);
        EXPECT(before == bit - 1U, "a byte was out of order");
    }
    return result;
}

static int run_read(struct actor *actor)
{
    return outcome(read_bytes(actor->deadline));
}

static bool can_read(const struct actor *actor)
{
    (void)actor;
    return ledger.closed || weft_stream_count(&stream) >= HALF;
}

static int run_select(struct actor *actor)
{
    weft_case_t choice = weft_case_stream_readable(&stream);
    int error = weft_select(&choice, 1, actor->deadline);
    return error != 0 ? error : outcome(read_bytes(WEFT_NO_WAIT));
}

/* A circular DMA channel has filled one half, and at once spoils the other. */
static int run_advance(struct actor *actor)
{
    (void)actor;
    unsigned at = enter(&ledger.device_at, HALF) % RING;
    ledger.written[make_bytes(&ring[at], HALF)] = (1U << HALF) - 1U;
    ring[HALF - at] = ring[HALF - at + 1] = SPOILED;
    int result = weft_stream_advance(&stream, HALF, HALF);
    ledger.overrun = ledger.overrun || result == -EOVERFLOW;
    return result == -EOVERFLOW ? 0 : result;
}

static int run_close(struct actor *actor)
{
    (void)actor;
    ledger.closed = true;
    weft_stream_close(&stream);
    return 0;
}

const struct action write_stream = {run_write, can_write, &read_stream, true};
const struct action overfill_stream = {run_write_too_much, can_write, &read_stream, true};
const struct action read_stream = {run_read, can_read, &write_stream, true};
const struct action select_stream = {run_select, can_read, &write_stream, true};
const struct action advance_stream = {.run = run_advance};
const struct action close_stream = {.run = run_close};

void reset_stream(void)
{
    ledger = (struct ledger){0};
    weft_stream_init(&stream, ring, RING, HALF);
}

void audit_stream(void)
{
    while (weft_stream_count(&stream) != 0) {
        EXPECT(outcome(read_bytes(WEFT_NO_WAIT)) == 0, "an end was left busy");
    }
    EXPECT(ledger.overrun == ledger.overrun_reported, "an overrun was silent");
    for (unsigned i = 0; i < ledger.writes; i++) {
        EXPECT(ledger.read[i] == ledger.written[i] || (ledger.overrun && ledger.read[i] == 0),
               "a byte was lost or made up");
    }
}
