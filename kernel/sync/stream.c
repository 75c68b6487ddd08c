/* Byte streams. Whoever has marked an end busy owns its part of the ring, and copies with no lock.
 * A wake hands nothing over: the waiter looks again. */
#include "interrupt.h"
#include "select.h"

#include <limits.h>
#include <string.h>
#include <weft/stream.h>

WEFT_INLINE size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

WEFT_INLINE struct weft_stream_end *end_of(weft_stream_t *stream, bool writing)
{
    return writing ? &stream->state_.writer : &stream->state_.reader;
}

/* The bytes that an end could move now. */
WEFT_INLINE size_t available(const weft_stream_t *stream, bool writing)
{
    return writing ? stream->size_ - stream->state_.used : stream->state_.used;
}

/* `count` is at most the size. */
WEFT_INLINE size_t step(const weft_stream_t *stream, size_t at, size_t count)
{
    return at + count < stream->size_ ? at + count : at + count - stream->size_;
}

/* A writer waits for half the ring, so that an ISR does not wake it for each byte. It never waits
 * below the trigger level, so the two ends cannot wait for each other. */
WEFT_INLINE bool is_ready(const weft_stream_t *stream, bool writing, size_t wanted)
{
    if (stream->state_.closed) {
        return true;
    }
    bool is_triggered = stream->state_.used >= stream->trigger_;
    size_t count = available(stream, writing);
    return count >= wanted || (writing ? !is_triggered || count > stream->size_ / 2
                                       : is_triggered || stream->state_.overrun);
}

/* Under the lock, for a caller that is about to be a waiter. */
WEFT_INLINE void note_wanted(weft_stream_t *stream, size_t wanted)
{
    if (stream->queue_.first == NULL || wanted < stream->state_.wanted) {
        stream->state_.wanted = wanted;
    }
}

/* After any change. The stream may be gone on return. */
static void wake_and_unlock(weft_stream_t *stream, weft_key_t key)
{
    struct weft_waitq *queue = &stream->queue_;
    if (queue->first != NULL &&
        is_ready(stream, queue->kind == WEFT_WAIT_WRITE, stream->state_.wanted)) {
        weft_waitq_pause(key);
        weft_waitq_wake_all(queue, key, WEFT_LOOK_AGAIN);
    } else {
        weft_port_unlock(key);
    }
}

/* Under the lock. Why an end must not move bytes, or 0. An overrun is reported once. */
WEFT_INLINE int take_error(weft_stream_t *stream, bool writing)
{
    if (writing) {
        return stream->state_.closed ? -WEFT_EPIPE : 0;
    }
    bool overrun = stream->state_.overrun;
    stream->state_.overrun = false;
    return overrun ? -WEFT_EOVERFLOW : 0;
}

/* A call's hold on one end. */
struct access {
    weft_stream_t *stream;
    weft_deadline_t deadline; /* WEFT_NO_WAIT once it has passed */
    weft_key_t key;
    bool writing;
    bool interrupted;
};

/* Takes the lock and the end, or neither. */
WEFT_INLINE int claim(struct access *access, bool has_arguments)
{
    if (weft_deadline_misplaced(access->deadline)) {
        return -WEFT_EPERM;
    }
    if (access->stream == NULL || !has_arguments) {
        return -WEFT_EINVAL;
    }
    struct weft_stream_end *end = end_of(access->stream, access->writing);
    access->key = weft_port_lock(&access->stream->queue_.lock);
    if (WEFT_UNLIKELY(end->busy)) {
        weft_port_unlock(access->key);
        return -WEFT_EBUSY;
    }
    end->busy = true;
    return 0;
}

/* Under the lock, which it has again on return. Returns 0, or the error of an interrupt. */
static WEFT_NOINLINE int await(struct access *access, size_t wanted)
{
    weft_stream_t *stream = access->stream;
    while (access->deadline.private_ != 0) {
        weft_waitq_pause(access->key);
        if (is_ready(stream, access->writing, wanted)) {
            break;
        }
        note_wanted(stream, wanted);
        stream->queue_.kind = access->writing ? WEFT_WAIT_WRITE : WEFT_WAIT_READ;
        int result = weft_wait_until(&stream->queue_, access->key, access->deadline, NULL);
        if (weft_wait_expired()) {
            access->deadline = WEFT_NO_WAIT;
            result = 0;
        }
        access->key = weft_port_lock(&stream->queue_.lock);
        if (result < 0) {
            access->interrupted = true;
            return result;
        }
    }
    return 0;
}

/* Under the lock. Returns the bytes that the end may move, which are not 0; or gives up the end and
 * the lock, and returns an error. */
WEFT_INLINE int find_bytes(struct access *access, size_t wanted)
{
    weft_stream_t *stream = access->stream;
    int error = access->deadline.private_ != 0 ? await(access, wanted) : 0;
    error = error != 0 ? error : take_error(stream, access->writing);
    size_t count = available(stream, access->writing);
    if (WEFT_LIKELY(error == 0 && count != 0)) {
        return (int)count;
    }
    error = error != 0 ? error : stream->state_.closed ? -WEFT_EPIPE : -WEFT_ETIMEDOUT;
    end_of(stream, access->writing)->busy = false;
    weft_port_unlock(access->key);
    return error;
}

/* Releases the lock. Moves an end on by `count`, unless it returns an error, and gives up that end
 * unless it has `more` to move. */
WEFT_INLINE int move(weft_stream_t *stream, weft_key_t key, bool writing, size_t count, bool more)
{
    struct weft_stream_end *end = end_of(stream, writing);
    int error = take_error(stream, writing);
    if (WEFT_LIKELY(error == 0)) {
        end->at = step(stream, end->at, count);
        stream->state_.used += writing ? count : 0 - count;
    }
    end->busy = more && error == 0;
    wake_and_unlock(stream, key);
    return error;
}

/* Releases the lock. Copies as much of `size` as there is or fits, and returns that or an error. */
WEFT_INLINE int pass_bytes(struct access *access, char *bytes, size_t size)
{
    weft_stream_t *stream = access->stream;
    bool writing = access->writing;
    int found = find_bytes(access, size);
    if (found < 0) {
        return found;
    }
    size_t at = end_of(stream, writing)->at;
    weft_port_unlock(access->key);

    size_t count = least((size_t)found, size);
    size_t first = least(count, stream->size_ - at);
    char *ring = stream->buffer_;
    memcpy(writing ? ring + at : bytes, writing ? bytes : ring + at, first);
    if (first != count) {
        memcpy(writing ? ring : bytes + first, writing ? bytes + first : ring, count - first);
    }
    bool more = writing && count != size && access->deadline.private_ != 0;
    int error = move(stream, weft_port_lock(&stream->queue_.lock), writing, count, more);
    return error != 0 ? error : (int)count;
}

WEFT_INLINE int transfer(weft_stream_t *stream, char *bytes, size_t size, weft_deadline_t deadline,
                         bool writing)
{
    if (size == 0 && stream != NULL) {
        return 0;
    }
    struct access access = {stream, deadline, 0, writing, false};
    int result = claim(&access, bytes != NULL && (!writing || size <= INT_MAX));
    if (result != 0) {
        return result;
    }
    size_t done = 0;
    while ((result = pass_bytes(&access, bytes + done, size - done)) > 0) {
        done += (size_t)result;
        if (!writing || done == size || access.deadline.private_ == 0) {
            break;
        }
        access.key = weft_port_lock(&stream->queue_.lock);
    }
    if (done != 0 && access.interrupted) {
        weft_interrupt_keep(result);
    }
    return done != 0 ? (int)done : result;
}

int weft_stream_write(weft_stream_t *stream, const void *bytes, size_t size,
                      weft_deadline_t deadline)
{
    return transfer(stream, (char *)(uintptr_t)bytes, size, deadline, true);
}

int weft_stream_read(weft_stream_t *stream, void *bytes, size_t size, weft_deadline_t deadline)
{
    return transfer(stream, bytes, size, deadline, false);
}

/* What reserve, peek and the cases of select wait for: any room, or the trigger level. */
WEFT_INLINE size_t span_wanted(bool writing)
{
    return writing ? 1 : SIZE_MAX;
}

/* `*span` is NULL after a failure. */
WEFT_INLINE int lend(weft_stream_t *stream, void **span, weft_deadline_t deadline, bool writing)
{
    if (span != NULL) {
        *span = NULL;
    }
    struct access access = {stream, deadline, 0, writing, false};
    int result = claim(&access, span != NULL);
    result = result != 0 ? result : find_bytes(&access, span_wanted(writing));
    if (result < 0) {
        return result;
    }
    struct weft_stream_end *end = end_of(stream, writing);
    size_t length = least((size_t)result, stream->size_ - end->at);
    end->span = length;
    *span = stream->buffer_ + end->at;
    weft_port_unlock(access.key);
    return (int)length;
}

WEFT_INLINE int take_back(weft_stream_t *stream, size_t count, bool writing)
{
    if (stream == NULL) {
        return -WEFT_EINVAL;
    }
    struct weft_stream_end *end = end_of(stream, writing);
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    if (end->span == 0 || count > end->span) {
        weft_port_unlock(key);
        return -WEFT_EINVAL;
    }
    end->span = 0;
    return move(stream, key, writing, count, false);
}

int weft_stream_reserve(weft_stream_t *stream, void **span, weft_deadline_t deadline)
{
    return lend(stream, span, deadline, true);
}

int weft_stream_commit(weft_stream_t *stream, size_t count)
{
    return take_back(stream, count, true);
}

int weft_stream_peek(weft_stream_t *stream, const void **span, weft_deadline_t deadline)
{
    return lend(stream, (void **)(uintptr_t)span, deadline, false);
}

int weft_stream_consume(weft_stream_t *stream, size_t count)
{
    return take_back(stream, count, false);
}

/* A device that runs on after a close adds no bytes, but may still spoil those that are unread. */
WEFT_INLINE void ignore_bytes(weft_stream_t *stream, size_t count, size_t safe)
{
    size_t used = stream->state_.used;
    stream->state_.ignored =
        least(stream->state_.ignored + least(count, stream->size_), stream->size_);
    if (used != 0 && used + stream->state_.ignored > safe) {
        stream->state_.used = 0;
        stream->state_.overrun = true;
    }
}

/* Bytes go before the device can reach them. Afterwards would be too late: the reader might have
 * taken them half overwritten, and made room, so that no count would show it. */
int weft_stream_advance(weft_stream_t *stream, size_t count, size_t ahead)
{
    if (stream == NULL || ahead >= stream->size_) {
        return -WEFT_EINVAL;
    }
    size_t size = stream->size_;
    size_t turn = count <= size ? count : count % size;
    size_t safe = size - ahead;
    struct weft_stream_end *writer = &stream->state_.writer;
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    int error = writer->busy ? -WEFT_EBUSY : take_error(stream, true);
    if (error == 0) {
        writer->at = step(stream, writer->at, turn);
        if (count <= safe && stream->state_.used <= safe - count) {
            stream->state_.used += count;
        } else {
            stream->state_.used = safe;
            stream->state_.reader.at = step(stream, writer->at, ahead);
            stream->state_.overrun = true;
            error = -WEFT_EOVERFLOW;
        }
    } else if (error == -WEFT_EPIPE) {
        ignore_bytes(stream, count, safe);
    }
    wake_and_unlock(stream, key);
    return error;
}

int weft_stream_init(weft_stream_t *stream, void *buffer, size_t size, size_t trigger)
{
    if (stream == NULL || buffer == NULL || trigger == 0 || trigger > size || size > INT_MAX) {
        return -WEFT_EINVAL;
    }
    *stream = (weft_stream_t){.buffer_ = buffer, .size_ = size, .trigger_ = trigger};
    return 0;
}

int weft_stream_set_trigger(weft_stream_t *stream, size_t trigger)
{
    if (stream == NULL || trigger == 0 || trigger > stream->size_) {
        return -WEFT_EINVAL;
    }
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    stream->trigger_ = trigger;
    wake_and_unlock(stream, key);
    return 0;
}

void weft_stream_close(weft_stream_t *stream)
{
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    stream->state_.closed = true;
    wake_and_unlock(stream, key);
}

size_t weft_stream_count(weft_stream_t *stream)
{
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    size_t used = stream->state_.used;
    weft_port_unlock(key);
    return used;
}

static int probe(const weft_case_t *choice)
{
    weft_stream_t *stream = WEFT_CONTAINER(choice->queue_, weft_stream_t, queue_);
    bool writing = choice->type_->kind == WEFT_WAIT_WRITE;
    if (is_ready(stream, writing, span_wanted(writing))) {
        return 1;
    }
    note_wanted(stream, span_wanted(writing));
    return 0;
}

static int attempt(weft_case_t *choice)
{
    weft_stream_t *stream = WEFT_CONTAINER(choice->queue_, weft_stream_t, queue_);
    bool writing = choice->type_->kind == WEFT_WAIT_WRITE;
    weft_key_t key = weft_port_lock(&stream->queue_.lock);
    bool ready = is_ready(stream, writing, span_wanted(writing));
    bool ended =
        stream->state_.closed && (writing || (stream->state_.used == 0 && !stream->state_.overrun));
    weft_port_unlock(key);
    return !ready ? -WEFT_ETIMEDOUT : ended ? -WEFT_EPIPE : 0;
}

weft_case_t weft_case_stream_readable(weft_stream_t *stream)
{
    static const struct weft_case_type type = {attempt, probe, WEFT_WAIT_READ, false};
    return (weft_case_t){.type_ = &type, .queue_ = stream != NULL ? &stream->queue_ : NULL};
}

weft_case_t weft_case_stream_writable(weft_stream_t *stream)
{
    static const struct weft_case_type type = {attempt, probe, WEFT_WAIT_WRITE, false};
    return (weft_case_t){.type_ = &type, .queue_ = stream != NULL ? &stream->queue_ : NULL};
}
