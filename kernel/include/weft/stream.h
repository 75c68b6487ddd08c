/* Byte streams: a ring in the caller's memory from one writer to one reader, either of which may be
 * an ISR or a DMA channel. Bytes are copied with interrupts enabled.
 *
 * Each end serves one call, or one span, at a time. Another gets -EBUSY, so fibers that share an
 * end need a mutex. A call that waits returns -ETIMEDOUT, or -code when interrupted, only if it has
 * moved no byte. A closed stream refuses writes with -EPIPE, and reads too once it is empty. */
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include <weft/select.h>

WEFT_BEGIN_C

struct weft_stream_end {
    size_t at;
    size_t span; /* the bytes that reserve or peek has lent, or 0 */
    bool busy;
};

typedef struct weft_stream {
    struct weft_waitq queue_; /* readers or a writer, never both; its kind says which */
    char *buffer_;
    size_t size_;
    size_t trigger_;
    struct {
        size_t used;
        size_t wanted;  /* the least that any waiter has asked for */
        size_t ignored; /* what a device has added since the close */
        struct weft_stream_end reader;
        struct weft_stream_end writer;
        bool closed;
        bool overrun;
    } state_;
} weft_stream_t;

/* `size` and `trigger` are constants. Values that weft_stream_init refuses do not compile. */
#define WEFT_STREAM_INIT(buffer, size, trigger)                                                    \
    {                                                                                              \
        WEFT_WAITQ_INIT, (char *)(buffer), (size),                                                 \
            (trigger) *                                                                            \
                sizeof(char[(trigger) > 0 && (trigger) <= (int64_t)(size) && (size) <= INT32_MAX   \
                                ? 1                                                                \
                                : -1]),                                                            \
            WEFT_ZERO                                                                              \
    }

/* A reader that waits is woken once `trigger` bytes are there. -EINVAL unless
 * 1 <= trigger <= size <= INT_MAX. */
int weft_stream_init(weft_stream_t *stream, void *buffer, size_t size, size_t trigger);

/* Anywhere. It applies to a reader that is waiting too. */
int weft_stream_set_trigger(weft_stream_t *stream, size_t trigger);

/* Returns how many bytes it has written: all, unless the deadline, a close or an interrupt came
 * first. That interrupt stays pending. */
int weft_stream_write(weft_stream_t *stream, const void *bytes, size_t size,
                      weft_deadline_t deadline);

/* Waits for the trigger level, or for `size` bytes if that is less. Then, and also at the deadline
 * or a close, takes up to `size` of the bytes that are there and returns how many. */
int weft_stream_read(weft_stream_t *stream, void *bytes, size_t size, weft_deadline_t deadline);

/* Writing in place. The first waits for room, and returns the length of the free span at `*span`.
 * The second, from anywhere, must follow a success: it adds the span's first `count` bytes, which
 * may be 0, and gives the rest back. -EINVAL, with nothing done, for more than the span has. */
int weft_stream_reserve(weft_stream_t *stream, void **span, weft_deadline_t deadline);
int weft_stream_commit(weft_stream_t *stream, size_t count);

/* Reading in place, by the same rules. The first waits as a read does. A span stops at the end of
 * the ring, so it may be shorter than the trigger level. */
int weft_stream_peek(weft_stream_t *stream, const void **span, weft_deadline_t deadline);
int weft_stream_consume(weft_stream_t *stream, size_t count);

/* Anywhere. For a device that writes round the ring by itself, from its start. It has added `count`
 * bytes, and may add up to `ahead` more before the next call.
 *
 * Unread bytes that it has overwritten, or may by then, are dropped. This call then returns
 * -EOVERFLOW, and so does the reader's next read, peek or consume, which takes nothing. */
int weft_stream_advance(weft_stream_t *stream, size_t count, size_t ahead);

/* Anywhere. Closing twice is harmless. */
void weft_stream_close(weft_stream_t *stream);

/* Anywhere. The bytes that are there to be read now. */
size_t weft_stream_count(weft_stream_t *stream);

/* Cases of select that move no byte: they take effect when weft_stream_peek, or else
 * weft_stream_reserve, would not wait. Their result is -EPIPE if that call's would be. */
weft_case_t weft_case_stream_readable(weft_stream_t *stream);
weft_case_t weft_case_stream_writable(weft_stream_t *stream);

WEFT_END_C

#endif
