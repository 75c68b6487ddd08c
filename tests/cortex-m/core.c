#include "core.h"

#define VECTORS 48U
#define PENDSV 14U
#define UNUSED __attribute__((unused))

__attribute__((naked, noinline)) bool core_keeps_registers(UNUSED void (*function)(void),
                                                           UNUSED uint32_t seed)
{
    __asm__(".syntax unified\n\t"
            "push {r4-r7, lr}\n\t"
            ".irp n, 8, 9, 10, 11\n\t"
            "mov r2, r\\n\n\t"
            "push {r2}\n\t"
            ".endr\n\t"
            "push {r1}\n\t"
            ".irp n, 4, 5, 6, 7, 8, 9, 10, 11\n\t"
            "adds r1, #1\n\t"
            "mov r\\n, r1\n\t"
            ".endr\n\t"
            "blx r0\n\t"
            "pop {r1}\n\t"
            "movs r0, #0\n\t"
            ".irp n, 4, 5, 6, 7, 8, 9, 10, 11\n\t"
            "adds r1, #1\n\t"
            "cmp r1, r\\n\n\t"
            "bne 1f\n\t"
            ".endr\n\t"
            "movs r0, #1\n"
            "1:\n\t"
            ".irp n, 11, 10, 9, 8\n\t"
            "pop {r2}\n\t"
            "mov r\\n, r2\n\t"
            ".endr\n\t"
            "pop {r4-r7, pc}");
}

#ifdef __ARM_FP

#define EACH_FLOAT ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n\t"

__attribute__((naked, noinline)) bool core_keeps_floats(UNUSED void (*function)(void),
                                                        UNUSED uint32_t seed)
{
    __asm__("vpush {s16-s31}\n\t"
            "push {r1, lr}\n\t" EACH_FLOAT "adds r1, #1\n\t"
            "vmov s\\n, r1\n\t"
            ".endr\n\t"
            "blx r0\n\t"
            "pop {r1, lr}\n\t"
            "movs r0, #0\n\t" EACH_FLOAT "adds r1, #1\n\t"
            "vmov r2, s\\n\n\t"
            "cmp r1, r2\n\t"
            "bne 1f\n\t"
            ".endr\n\t"
            "movs r0, #1\n"
            "1:\n\t"
            "vpop {s16-s31}\n\t"
            "bx lr");
}

#endif

__attribute__((naked, noinline)) void core_delay(UNUSED uint32_t instructions)
{
    __asm__(".syntax unified\n\t"
            "lsrs r0, r0, #1\n\t"
            "bcc 1f\n\t"
            "nop\n"
            "1:\n\t"
            "subs r0, #1\n\t"
            "bcs 1b\n\t"
            "bx lr");
}

void core_move_vectors(void (*pendsv)(void))
{
    static _Alignas(256) uint32_t table[VECTORS];
    for (uint32_t i = 0; i < VECTORS; i++) {
        table[i] = i == PENDSV ? (uintptr_t)pendsv : BOARD_WORD(VTOR + 4 * i);
    }
    VTOR = (uintptr_t)table;
    synchronise();
}

void core_run_on(const char *name, void *stack, size_t size, weft_entry_t entry, void *arg)
{
    weft_options_t options = {.name = name, .stack = stack, .stack_size = size, .joinable = true};
    weft_fiber_t fiber;
    CHECK_OK(weft_spawn(&fiber, entry, arg, &options));
    CHECK_OK(weft_join(fiber, NULL));
}
