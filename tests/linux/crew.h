/* Other threads for a test: vCPUs, plain threads, and loops that make them race. */
#ifndef CREW_H
#define CREW_H

#include "harness.h"

#include <pthread.h>

#ifdef __has_feature
#define CREW_HAS(feature) __has_feature(feature)
#else
#define CREW_HAS(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || CREW_HAS(address_sanitizer) ||                                \
    defined(__SANITIZE_THREAD__) || CREW_HAS(thread_sanitizer)
#define CREW_SHADOW_MEMORY 1
#else
#define CREW_SHADOW_MEMORY 0
#endif

/* Relaxed, so that a test's own counters order nothing that the kernel should have ordered. */
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_RELAXED)
#define SWAP(variable, value) __atomic_exchange_n(&(variable), value, __ATOMIC_RELAXED)

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A vCPU on a thread of its own, which lasts until it is closed and its fibers have ended. */
struct outpost {
    pthread_t thread;
    weft_vcpu_t vcpu;
    weft_sem_t dismissed;
    bool open;
};
void outpost_open(struct outpost *outpost);
void outpost_close(struct outpost *outpost);

/* Spawns a joinable fiber that starts on `vcpu`. */
weft_fiber_t crew_spawn(weft_vcpu_t vcpu, weft_entry_t entry, void *arg);

/* The calling fiber's vCPU. */
weft_vcpu_t crew_here(void);

/* A plain thread. Joining blocks the caller's thread. */
pthread_t crew_thread(weft_entry_t entry, void *arg);
intptr_t crew_join(pthread_t thread);

/* Lets other fibers and other threads run. */
void crew_relax(void);

/* Wait only for what is bound to happen: the harness ends a test that hangs. */
#define AWAIT(condition)                                                                           \
    while (!(condition)) {                                                                         \
        crew_relax();                                                                              \
    }
void crew_await_state(weft_fiber_t fiber, weft_state_t state);

/* Spins for a random time of up to a few microseconds, to move a race through its window. */
void crew_dither(void);

/* A race is bounded by time, so it takes as long under a sanitizer or on a loaded machine. The
 * environment's WEFT_RACE_MS replaces the default. */
uint64_t crew_race_us(void);
#define RACE_FOR(us) for (uint64_t end_ = weft_now() + (us), go_ = 1; go_; go_ = weft_now() < end_)
#define RACE RACE_FOR(crew_race_us())

/* From now on a signal stalls the calling thread, and each that crew_thread starts, at a random
 * instruction every few tens of microseconds. That holds open windows a few instructions wide. */
void crew_stall_at_random(void);

/* While on, they come a hundred times less often. */
void crew_stall_rarely(bool on);

/* For a thread that is about to end. */
void crew_stop_stalling(void);

#define RACE_TEST(name)                                                                            \
    static void race_##name(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        crew_stall_at_random();                                                                    \
        race_##name();                                                                             \
    }                                                                                              \
    static void race_##name(void)

/* A number from the environment. */
uint64_t crew_setting(const char *name, uint64_t otherwise);

/* Fiber entries. The first returns its argument, the second the result of its wait. */
void *crew_return(void *result);
void *crew_take(void *sem);

#endif
