/* A mutex for each stream that is in use. Debian's newlib has no place for one in a FILE. */
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "hooks.h"

#include <stdlib.h>
#include <string.h>
#include <weft/mutex.h>

#define STANDARD_STREAMS 3

struct weft_stream_lock {
    struct weft_stream_lock *next;
    FILE *stream;
    unsigned users; /* calls that hold the mutex or wait for it */
    weft_mutex_t mutex;
};

/* All under weft_newlib_lock. Only more streams than these in use at once need the heap. */
static struct weft_stream_lock reserve[STANDARD_STREAMS];
static struct weft_stream_lock *in_use;

/* Until its first use, newlib-nano has stand-ins for the standard streams. */
static FILE *stand_ins[STANDARD_STREAMS];

/* A timer callback, a masked fiber or a panic hook cannot wait, and keeps weft_newlib_lock for its
 * whole call instead. This stands for that. */
static struct weft_stream_lock no_mutex;

/* If a fiber is using the stream, at whatever instruction, such a caller writes through this buffer
 * and leaves the fiber's as it was. */
static struct {
    struct weft_stream_lock lock;
    char saved[offsetof(FILE, _lbfsize) + sizeof(int)];
    unsigned char buffer[32];
} bypass;

void weft_newlib_start_stdio(void)
{
    if (stand_ins[0] == NULL) {
        stand_ins[0] = stdin;
        stand_ins[1] = stdout;
        stand_ins[2] = stderr;
        __real___sinit(_REENT);
    }
}

static FILE *real_stream(FILE *stream)
{
    /* An open stream has flags, and a stand-in has none. */
    if (stream->_flags != 0) {
        return stream;
    }
    return stream == stand_ins[0]   ? stdin
           : stream == stand_ins[1] ? stdout
           : stream == stand_ins[2] ? stderr
                                    : stream;
}

/* The link to the stream's lock, or the end of the list. */
static struct weft_stream_lock **find_lock(const FILE *stream)
{
    struct weft_stream_lock **link = &in_use;
    while (*link != NULL && (*link)->stream != stream) {
        link = &(*link)->next;
    }
    return link;
}

static struct weft_stream_lock *new_lock(FILE *stream)
{
    size_t i = 0;
    while (i < STANDARD_STREAMS && reserve[i].users != 0) {
        i++;
    }
    struct weft_stream_lock *lock =
        i < STANDARD_STREAMS ? &reserve[i] : weft_newlib_allocate(sizeof *lock);
    *lock = (struct weft_stream_lock){NULL, stream, 0, WEFT_MUTEX_INIT_RECURSIVE};
    return lock;
}

static struct weft_stream_lock *begin_bypass(FILE *stream)
{
    if (bypass.lock.stream != NULL || (stream->_flags & (__SWR | __SRW)) == 0) {
        return &no_mutex;
    }
    bypass.lock.stream = stream;
    memcpy(bypass.saved, stream, sizeof bypass.saved);
    stream->_flags &= ~(__SLBF | __SNBF | __SMBF | __SRD);
    stream->_flags |= __SWR;
    stream->_p = stream->_bf._base = bypass.buffer;
    stream->_w = stream->_bf._size = sizeof bypass.buffer;
    stream->_lbfsize = 0;
    return &bypass.lock;
}

static void end_bypass(void)
{
    __real__fflush_r(_REENT, bypass.lock.stream);
    memcpy(bypass.lock.stream, bypass.saved, sizeof bypass.saved);
    bypass.lock.stream = NULL;
}

struct weft_stream_lock *weft_newlib_lock_stream(FILE *stream)
{
    if (stream == NULL) {
        return NULL;
    }
    weft_newlib_lock();
    weft_newlib_start_stdio();
    stream = real_stream(stream);
    struct weft_stream_lock **link = find_lock(stream);
    if (!weft_newlib_may_wait()) {
        return *link != NULL ? begin_bypass(stream) : &no_mutex;
    }
    if (*link == NULL) {
        *link = new_lock(stream);
    }
    struct weft_stream_lock *lock = *link;
    lock->users++;
    weft_newlib_unlock();
    weft_mutex_lock(&lock->mutex);
    return lock;
}

void weft_newlib_unlock_stream(struct weft_stream_lock *lock)
{
    if (lock == &bypass.lock) {
        end_bypass();
        weft_newlib_unlock();
    } else if (lock == &no_mutex) {
        weft_newlib_unlock();
    } else if (lock != NULL) {
        weft_mutex_unlock(&lock->mutex);
        weft_newlib_lock();
        if (--lock->users == 0) {
            *find_lock(lock->stream) = lock->next;
            if ((uintptr_t)lock - (uintptr_t)reserve >= sizeof reserve) {
                _free_r(_REENT, lock);
            }
        }
        weft_newlib_unlock();
    }
}

#endif
