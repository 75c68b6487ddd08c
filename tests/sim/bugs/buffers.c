/* Rings, lists and buffers between a fiber and an ISR. */
#include "bugs.h"

#define RING_SIZE 16U

static volatile unsigned ring[RING_SIZE];
static volatile unsigned head;
static volatile unsigned tail;
static unsigned next_to_send = 1;

static void on_transmitter_empty(void)
{
    if (tail != head) {
        require(ring[tail % RING_SIZE] == next_to_send++, "a stale byte was sent");
        tail++;
    }
}

BUG(ring_publishes_early)
{
    every(87, on_transmitter_empty, 64);
    for (unsigned byte = 1; byte <= 24; byte++) {
        weft_sleep(500);
        if (head - tail == RING_SIZE) {
            return;
        }
        if (fixed) {
            ring[head % RING_SIZE] = byte;
            head++;
        } else {
            ring[head++ % RING_SIZE] = byte;
        }
    }
}

static void on_byte_received(void)
{
    require(tail < RING_SIZE, "the ISR saw an index beyond the ring");
    unsigned next = (head + 1) % RING_SIZE;
    if (next != tail) {
        ring[head] = 1;
        head = next;
    }
}

/* The index wraps once in the run. */
BUG(ring_wraps_in_two_steps)
{
    every(260, on_byte_received, 64);
    for (unsigned taken = 0; taken < RING_SIZE + 4;) {
        weft_sleep(900);
        for (; tail != head; taken++) {
            if (fixed) {
                tail = (tail + 1) % RING_SIZE;
            } else if (++tail == RING_SIZE) {
                tail = 0;
            }
        }
    }
}

static volatile unsigned logged;

static void append(unsigned event)
{
    weft_critical_t earlier = enter_if_fixed();
    if (logged < RING_SIZE) {
        unsigned slot = logged++;
        require(slot < RING_SIZE, "the log overflowed");
        ring[slot] = event;
    }
    leave_if_fixed(earlier);
}

static void on_event(void)
{
    append(2);
}

/* The last slot is taken once in the run. */
BUG(two_producers_take_the_last_slot)
{
    every(4300, on_event, 64);
    for (int i = 0; i < 20; i++) {
        weft_sleep(1000);
        append(1);
    }
}

struct packet {
    struct packet *volatile next;
    volatile bool in_use;
};

static struct packet packets[8];
static struct packet *volatile free_packets;
static struct packet *volatile received;

static struct packet *allocate(void)
{
    weft_critical_t earlier = enter_if_fixed();
    struct packet *packet = free_packets;
    free_packets = packet->next;
    leave_if_fixed(earlier);
    require(!packet->in_use, "one packet has two owners");
    packet->in_use = true;
    return packet;
}

static void release(struct packet *packet)
{
    weft_critical_t earlier = weft_critical_enter();
    packet->in_use = false;
    packet->next = free_packets;
    free_packets = packet;
    weft_critical_leave(earlier);
}

static void on_frame(void)
{
    if (received != NULL) {
        release(received);
        received = NULL;
    } else {
        received = allocate();
    }
}

BUG(free_list_pop)
{
    for (size_t i = 0; i < sizeof packets / sizeof packets[0]; i++) {
        release(&packets[i]);
    }
    every(1700, on_frame, 64);
    for (int i = 0; i < 10; i++) {
        struct packet *packet = allocate();
        weft_sleep(1000);
        release(packet);
    }
}

static volatile unsigned frames[2][8];
static volatile unsigned front;
static volatile unsigned generation;

static void on_frame_complete(void)
{
    generation++;
    front ^= 1U;
    for (size_t i = 0; i < 8; i++) {
        frames[front][i] = generation;
    }
}

BUG(double_buffer_swapped_under_reader)
{
    every(2100, on_frame_complete, 64);
    for (int turn = 0; turn < 5; turn++) {
        weft_sleep(3000);
        unsigned before;
        unsigned first;
        unsigned last;
        do {
            before = generation;
            first = frames[front][0];
            last = frames[front][7];
        } while (fixed && before != generation);
        require(first == last, "the frame is of two halves");
    }
}
