/* The switch against the System V ABI: registers, alignment, unwinding and signals. */
#include "support.h"

#include <fenv.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

#define TRAP_FLAG 0x100

void weft_x86_64_start(void);

static void *misalignment(void *arg)
{
    CHECK_EQ((uintptr_t)arg % 16, 0);
    return AS_POINTER((uintptr_t)__builtin_frame_address(0) % 16);
}

TEST(host_stacks_are_aligned_at_entry)
{
    static _Alignas(16) char argument[40];
    for (enum stack_kind kind = 0; kind < STACK_KINDS; kind++) {
        weft_options_t options = host_stack(kind);
        for (; options.arg_size <= sizeof argument; options.arg_size += 5) {
            CHECK_EQ(host_call(misalignment, argument, options), 0);
        }
    }
}

static weft_sem_t batons[2];

/* Keeps more values across each switch than there are registers that a callee must keep. */
static void *juggle(void *which)
{
    uintptr_t base = (uintptr_t)which * 100;
    uintptr_t a = base + 1;
    uintptr_t b = base + 2;
    uintptr_t c = base + 3;
    uintptr_t d = base + 4;
    uintptr_t e = base + 5;
    uintptr_t f = base + 6;
    for (int round = 0; round < 3; round++) {
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
        weft_yield();
        CHECK_OK(weft_sem_give(&batons[1 - AS_NUMBER(which)]));
        CHECK_OK(weft_sem_take(&batons[AS_NUMBER(which)], WEFT_FOREVER));
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    }
    CHECK(a == base + 1 && b == base + 2 && c == base + 3);
    CHECK(d == base + 4 && e == base + 5 && f == base + 6);
    return NULL;
}

static void juggle_in_pairs(void)
{
    weft_fiber_t first = test_spawn(juggle, AS_POINTER(0), 0);
    test_join(test_spawn(juggle, AS_POINTER(1), 0));
    test_join(first);
}

TEST(host_registers_survive_a_switch)
{
    juggle_in_pairs();
}

struct walk {
    uintptr_t wanted;
    bool found;
    uintptr_t outermost;
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *arg)
{
    struct walk *walk = arg;
    if (_Unwind_GetIP(context) != 0) {
        walk->outermost = _Unwind_GetRegionStart(context);
        walk->found = walk->found || walk->outermost == walk->wanted;
    }
    return _URC_NO_REASON;
}

static struct walk unwind(uintptr_t wanted)
{
    struct walk walk = {.wanted = wanted};
    CHECK_EQ(_Unwind_Backtrace(note_frame, &walk), _URC_END_OF_STACK);
    return walk;
}

static void *unwind_after_a_switch(void *unused)
{
    CHECK_OK(weft_sleep(1));
    struct walk walk = unwind((uintptr_t)unwind_after_a_switch);
    CHECK(walk.found && walk.outermost == (uintptr_t)weft_x86_64_start);
    return unused;
}

TEST(host_unwinding_ends_at_the_start_of_a_fiber)
{
    for (enum stack_kind kind = 0; kind < STACK_KINDS; kind++) {
        host_call(unwind_after_a_switch, NULL, host_stack(kind));
    }
}

static uintptr_t start_of_thread;
static unsigned traps;

/* The two instructions of a call site's stub, call and jmp *%rcx, have no unwind rules. */
static bool is_in_a_stub(const unsigned char *pc)
{
    return memcmp(pc + (pc[0] == 0xe8 ? 5 : 0), "\xff\xe1", 2) == 0;
}

/* It runs on the interrupted stack, and so overwrites whatever lies below the red zone.
 * qemu-user 7.2 enters it with that stack misaligned. */
__attribute__((force_align_arg_pointer)) static void on_trap(int signal, siginfo_t *info,
                                                             void *context)
{
    (void)signal;
    (void)info;
    traps++;
    if (!is_in_a_stub((void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP])) {
        uintptr_t outermost = unwind(0).outermost;
        CHECK(outermost == (uintptr_t)weft_x86_64_start || outermost == start_of_thread);
    }
}

static void toggle_stepping(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

/* Its state makes the switch take its longest way. */
static void *juggle_step_by_step(void *unused)
{
    CHECK_OK(fesetround(FE_UPWARD));
    h_errno = TRY_AGAIN;
    juggle_in_pairs(); /* so that no symbol is still to be bound */
    CHECK_OK(raise(SIGUSR1));
    juggle_in_pairs();
    CHECK_OK(raise(SIGUSR1));
    return unused;
}

/* Spawn, start, yield, wait, wake, exit and join, as a sampling profiler would meet them. */
TEST_PLAIN(host_a_signal_may_come_and_unwind_at_each_instruction)
{
    if (TEST_SANITIZED) {
        test_skip("a sanitizer's runtime takes no signals inside itself");
    }
#ifndef __GLIBC__
    test_skip("musl's own code has no unwind rules");
#endif
    start_of_thread = unwind(0).outermost;
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    CHECK_OK(sigaction(SIGTRAP, &action, NULL));
    action.sa_sigaction = toggle_stepping;
    CHECK_OK(sigaction(SIGUSR1, &action, NULL));
    CHECK_OK(weft_run(juggle_step_by_step, NULL, NULL));
    CHECK(traps > 500);
}
