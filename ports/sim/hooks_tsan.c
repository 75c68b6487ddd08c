/* GCC marks every access only for ThreadSanitizer. These stand in for that tool's runtime, which is
 * not linked, and make each access a step. The compiler leaves atomic operations to them. */
#include "../host/checkers.h"
#include "steps.h"

#if !WEFT_TSAN

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE(result, name, ...)                                                                  \
    result __tsan_##name(__VA_ARGS__);                                                             \
    WEFT_SIM_HOOK result __tsan_##name(__VA_ARGS__)

#define STEP(kind) weft_sim_program_step(WEFT_SIM_CALLER, address, WEFT_SIM_##kind)

#define ACCESS(name, kind)                                                                         \
    DEFINE(void, name, const void *address)                                                        \
    {                                                                                              \
        STEP(kind);                                                                                \
    }

/* These have a second argument, a size or a value, which is of no interest. */
#define WIDE_ACCESS(name, kind)                                                                    \
    DEFINE(void, name, const void *address, uintptr_t unused)                                      \
    {                                                                                              \
        (void)unused;                                                                              \
        STEP(kind);                                                                                \
    }

#define ACCESSES(bytes)                                                                            \
    ACCESS(read##bytes, READ)                                                                      \
    ACCESS(write##bytes, WRITE)                                                                    \
    UNALIGNED_ACCESSES(bytes)

#define UNALIGNED_ACCESSES(bytes)                                                                  \
    ACCESS(unaligned_read##bytes, READ)                                                            \
    ACCESS(unaligned_write##bytes, WRITE)

/* The strongest order serves for any that is asked for. */
#define UPDATE(bits, name, builtin)                                                                \
    DEFINE(uint##bits##_t, atomic##bits##_##name, uint##bits##_t *address, uint##bits##_t value)   \
    {                                                                                              \
        STEP(WRITE);                                                                               \
        return builtin(address, value, __ATOMIC_SEQ_CST);                                          \
    }

#define COMPARE_EXCHANGE(bits, strength)                                                           \
    DEFINE(bool, atomic##bits##_compare_exchange_##strength, uint##bits##_t *address,              \
           uint##bits##_t *expected, uint##bits##_t value)                                         \
    {                                                                                              \
        STEP(WRITE);                                                                               \
        return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST,      \
                                           __ATOMIC_SEQ_CST);                                      \
    }

#define ATOMICS(bits)                                                                              \
    DEFINE(uint##bits##_t, atomic##bits##_load, const uint##bits##_t *address)                     \
    {                                                                                              \
        STEP(READ);                                                                                \
        return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                         \
    }                                                                                              \
    DEFINE(void, atomic##bits##_store, uint##bits##_t *address, uint##bits##_t value)              \
    {                                                                                              \
        STEP(WRITE);                                                                               \
        __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                        \
    }                                                                                              \
    DEFINE(uint##bits##_t, atomic##bits##_compare_exchange_val, uint##bits##_t *address,           \
           uint##bits##_t expected, uint##bits##_t value)                                          \
    {                                                                                              \
        STEP(WRITE);                                                                               \
        return __sync_val_compare_and_swap(address, expected, value);                              \
    }                                                                                              \
    COMPARE_EXCHANGE(bits, strong)                                                                 \
    COMPARE_EXCHANGE(bits, weak)                                                                   \
    UPDATE(bits, exchange, __atomic_exchange_n)                                                    \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                                    \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                    \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                                    \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                                      \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                    \
    UPDATE(bits, fetch_nand, __atomic_fetch_nand)

/* These are no steps, so they stay out of the hooks' section. */
#define FENCE(name, builtin)                                                                       \
    void __tsan_##name(void);                                                                      \
    __attribute__((used)) void __tsan_##name(void)                                                 \
    {                                                                                              \
        builtin(__ATOMIC_SEQ_CST);                                                                 \
    }
#define IGNORED(name) FENCE(name, __atomic_signal_fence)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Only these hooks can tear an access. Clang's cannot tell a plain one from an atomic one. */
DEFINE(void, read8, uint64_t *address)
{
    weft_sim_read_step_64(WEFT_SIM_CALLER, address);
}

DEFINE(void, write8, uint64_t *address)
{
    weft_sim_write_step_64(WEFT_SIM_CALLER, address);
}

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
UNALIGNED_ACCESSES(8)
ACCESSES(16)
ACCESS(vptr_read, READ)
WIDE_ACCESS(vptr_update, WRITE)
WIDE_ACCESS(read_range, READ)
WIDE_ACCESS(write_range, WRITE)

ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

FENCE(atomic_thread_fence, __atomic_thread_fence)
IGNORED(atomic_signal_fence)
IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)

#endif
