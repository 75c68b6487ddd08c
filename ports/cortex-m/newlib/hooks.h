/* What makes newlib safe among fibers. The switch carries errno; the rest is here.
 *
 * All fibers share one struct _reent, since one for each would cost up to 1 KB. A function that
 * keeps a result in it is replaced or wrapped, and keeps that result for the calling fiber instead.
 * Firmware often compiles against the full newlib and links newlib-nano, so nothing here may rely
 * on more than the first fields of a struct _reent or a FILE, which the two have in common. */
#ifndef WEFT_CORTEX_M_NEWLIB_HOOKS_H
#define WEFT_CORTEX_M_NEWLIB_HOOKS_H

/* Not the kernel's headers: they forbid floating point in the file that includes them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Takes the place of newlib's function, unless the firmware has its own. Link-time optimisation
 * does not see the calls from newlib; the linker still drops what nothing calls. */
#define WEFT_NEWLIB_OVERRIDE __attribute__((used, weak))

/* Only a fiber that may block waits for a stream. In a panic, its owner may never run again. */
bool weft_newlib_may_wait(void);

/* The recursive lock of the heap and of all else that is shared but streams. It holds preemption
 * off, since a timer callback cannot wait for a mutex and a cooperative fiber would lose its turn.
 */
void weft_newlib_lock(void);
void weft_newlib_unlock(void);

/* Memory of at least `size` bytes that the calling fiber has under `key` until it exits. It is zero
 * when new, and when it has had to grow. All that is no fiber counts as one more. */
void *weft_newlib_storage(const void *key, size_t size);
/* The same for a caller that needs no heap outside a fiber, where the result is `shared`. */
void *weft_newlib_own(void *shared, size_t size);

/* Brackets the conversion of a float, which is too long to hold preemption off for. It is to use
 * the big integers of the result, which no other conversion has meanwhile. */
struct _reent *weft_newlib_begin_conversion(struct _reent *reent);
void weft_newlib_end_conversion(struct _reent *used, struct _reent *caller);

/* Brackets a call on a stream. Either argument may be NULL. */
struct weft_stream_lock *weft_newlib_lock_stream(FILE *stream);
void weft_newlib_unlock_stream(struct weft_stream_lock *lock);
/* Under weft_newlib_lock. Has newlib set up the standard streams, if it has not. */
void weft_newlib_start_stdio(void);

/* newlib is built without stack probes, so its large frames can jump a guard. This makes the next
 * switch panic if the stack has no room for `bytes` more. */
void weft_newlib_probe_stack(size_t bytes);

/* Panics if the heap is exhausted, since most callers have no way to fail. */
void *weft_newlib_allocate(size_t size);

/* Two of newlib's functions, past their wrappers. */
void __real___sinit(struct _reent *reent);
int __real__fflush_r(struct _reent *r, FILE *f);

#endif
