/* A byte stream and a channel's buffer calls between threads. */
#include "crew.h"

#define RING 61U
#define CHUNK 100U

static char ring[RING];
static weft_stream_t stream = WEFT_STREAM_INIT(ring, RING, 7);

/* Returns how many bytes it has written. */
static void *write_count(void *unused)
{
    (void)unused;
    size_t written = 0;
    RACE
    {
        uint8_t bytes[CHUNK];
        size_t size = 1 + written * 13U % CHUNK;
        for (size_t i = 0; i < size; i++) {
            bytes[i] = (uint8_t)(written + i);
        }
        CHECK_EQ(weft_stream_write(&stream, bytes, size, WEFT_FOREVER), size);
        written += size;
    }
    weft_stream_close(&stream);
    return AS_POINTER(written);
}

RACE_TEST(stream_carries_bytes_between_vcpus)
{
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t writer = crew_spawn(outpost.vcpu, write_count, NULL);
    size_t taken = 0;
    for (int count = 0; count != -EPIPE;) {
        weft_case_t readable = weft_case_stream_readable(&stream);
        if (taken % 3 == 0) {
            CHECK_OK(weft_select(&readable, 1, WEFT_FOREVER));
        }
        uint8_t bytes[CHUNK];
        weft_deadline_t deadline = taken % 2 == 0 ? WEFT_FOREVER : weft_after(20);
        count = weft_stream_read(&stream, bytes, 1 + taken * 7U % CHUNK, deadline);
        CHECK(count > 0 || count == -ETIMEDOUT || count == -EPIPE);
        for (int i = 0; i < count; i++) {
            CHECK_EQ(bytes[i], (uint8_t)taken++);
        }
    }
    CHECK_EQ(test_join(writer), taken);
    outpost_close(&outpost);
}

static uint64_t slots[2];
static weft_chan_t chan = WEFT_CHAN_INIT(slots, sizeof slots[0], 2);

/* Returns how many items it has added, less those that it has dropped. */
static void *send_every_way(void *unused)
{
    (void)unused;
    intptr_t added = 0;
    uint64_t item = 0;
    RACE
    {
        item++;
        if (item % 7 == 0) {
            added -= (intptr_t)weft_chan_reset(&chan);
        } else if (item % 3 == 0) {
            added += 1 - weft_chan_overwrite(&chan, &item);
        } else {
            added += weft_chan_send_front(&chan, &item, weft_after(20)) == 0;
        }
    }
    weft_chan_close(&chan);
    return AS_POINTER(added);
}

RACE_TEST(chan_buffer_calls_account_for_every_item_between_vcpus)
{
    struct outpost outpost;
    outpost_open(&outpost);
    weft_fiber_t sender = crew_spawn(outpost.vcpu, send_every_way, NULL);
    intptr_t received = 0;
    uint64_t item;
    while (weft_chan_peek(&chan, &item, WEFT_FOREVER) == 0) {
        received += weft_chan_recv(&chan, &item, weft_after(20)) == 0;
    }
    received += (intptr_t)weft_chan_count(&chan);
    CHECK_EQ(test_join(sender), received);
    outpost_close(&outpost);
}
