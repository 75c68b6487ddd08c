/* What ran before Weft, and what runs after it. */
#include "core.h"

#define ICSR_ANY_PENDING (ICSR_PENDSVSET | ICSR_PENDSTSET)

extern char board_heap_end[];

WEFT_STACK(stack, 256);

static void *sleep_briefly(void *unused)
{
    CHECK_OK(weft_sleep(10));
    return unused;
}

static void run(weft_entry_t entry)
{
    CHECK_OK(weft_run(entry, NULL, &(weft_options_t){.stack = stack, .stack_size = sizeof stack}));
}

static void write_all(volatile char *from, const char *to)
{
    for (; from < to; from++) {
        *from = 1;
    }
}

TEST_PLAIN(boot_ignores_the_process_stack_of_the_start_up_code)
{
    WRITE_SPECIAL(psp, stack_pointer());
#if __ARM_ARCH >= 8
    WRITE_SPECIAL(psplim, stack_pointer());
#endif
    run(sleep_briefly);
}

static void *pend_pendsv(void *unused)
{
    ICSR = ICSR_PENDSVSET;
    synchronise();
    return unused;
}

TEST_PLAIN(boot_takes_a_pendsv_that_was_left_pending)
{
    if (weft_pendsv_handler == NULL) {
        test_skip("PendSV is the firmware's");
    }
    for (int round = 0; round < 2; round++) {
        pend_pendsv(NULL);
        run(pend_pendsv);
    }
}

#ifdef __ARM_FP

static void *use_a_float(void *unused)
{
    __asm__ volatile("vmov s0, %0" : : "r"(1) : "s0");
    CHECK((READ_SPECIAL(control) & CONTROL_FPCA) != 0);
    return sleep_briefly(unused);
}

TEST_PLAIN(boot_drops_a_lazy_save_and_the_fpu_modes_of_a_boot_loader)
{
    static _Alignas(8) volatile uint32_t old_frame[18] = {1};
    static const weft_options_t options = {.stack = stack, .stack_size = sizeof stack};
    WRITE_SPECIAL(control, 0);
    FPCAR = (uintptr_t)old_frame;
    FPCCR = (FPCCR & ~FPCCR_ASPEN) | FPCCR_LSPACT;
    synchronise();
    CHECK_OK(weft_run(use_a_float, NULL, &options));
    for (size_t i = 0; i < 18; i++) {
        CHECK_EQ(old_frame[i], i == 0);
    }
}

#endif

#if WEFT_GUARD == WEFT_GUARD_MPU

static _Alignas(256) char buffer[256];

static void *fill_a_buffer(void *unused)
{
    write_all(buffer, buffer + sizeof buffer);
    return sleep_briefly(unused);
}

TEST_PLAIN(boot_does_not_revive_the_regions_of_an_mpu_that_is_off)
{
    for (uint32_t region = 0; region < MPU_REGIONS; region++) {
        core_set_region(region, (uintptr_t)buffer, 8, MPU_READ_ONLY);
    }
    run(fill_a_buffer);
}

static uint32_t guard_attributes;

static void *note_the_guard(void *unused)
{
    MPU_RNR = WEFT_MPU_REGION;
    guard_attributes = MPU_RASR;
    return unused;
}

TEST_PLAIN(boot_frees_the_guards_of_an_earlier_image)
{
    run(note_the_guard);
    for (uint32_t region = 0; region < MPU_REGIONS; region++) {
        MPU_RNR = region;
        MPU_RBAR = (uintptr_t)buffer;
        MPU_RASR = guard_attributes;
    }
    synchronise();
    run(fill_a_buffer);
}

#endif

/* The next image has this one's handlers, but for reset. */
static _Alignas(256) uint32_t image[48];
static uint32_t starts;

static void prepare_image(void (*reset)(void))
{
    for (uint32_t i = 0; i < sizeof image / sizeof image[0]; i++) {
        image[i] = i == 1 ? (uintptr_t)reset : BOARD_WORD(VTOR + 4 * i);
    }
}

/* The harness is still there, and takes this for the end of the test. */
static void finish(void)
{
    test_expect_panic("image", "ran");
    weft_panic_hook_t hook = weft_set_panic_hook(NULL);
    hook("image", "ran");
}

static void check_reset_state(void)
{
    CHECK_EQ(READ_SPECIAL(control) & CONTROL_SPSEL, 0);
    CHECK_EQ(READ_SPECIAL(primask), 0);
    CHECK(image[0] - stack_pointer() < 128);
    CHECK_EQ(NVIC_ISER | (NVIC_ISPR & 1U << BOARD_SOFTWARE_IRQ), 0);
    CHECK_EQ((SYST_CSR & 3U) | (ICSR & ICSR_ANY_PENDING), 0);
    CHECK(VTOR == (uintptr_t)image || __ARM_ARCH == 6);
#if __ARM_ARCH >= 8
    CHECK_EQ(READ_SPECIAL(psplim) | READ_SPECIAL(msplim), 0);
#endif
    write_all(stack, stack + sizeof stack);
    write_all(board_heap_end, board_heap_end + 512);
    finish();
}

static void *start_image(void *unused)
{
    (void)unused;
    prepare_image(check_reset_state);
    WRITE_SPECIAL(primask, 1);
    SYST_RVR = 1;
    SYST_CSR = SYST_CSR_RUN_AND_INTERRUPT;
    board_irq_pend(BOARD_SOFTWARE_IRQ);
    core_delay(1000);
    weft_start_image(image);
}

TEST_PLAIN(boot_loader_fiber_leaves_the_next_image_a_quiet_core)
{
    run(start_image);
}

static void start_image_from_isr(void)
{
    weft_start_image(image);
}

TEST(boot_loader_cannot_start_an_image_from_an_interrupt)
{
    test_expect_panic("main", "weft_start_image");
    board_interrupt(start_image_from_isr);
}

static void clear_ram(void)
{
    CHECK(++starts <= 2);
    CHECK_EQ(READ_SPECIAL(ipsr), 0);
    write_all(stack, stack + sizeof stack);
    finish();
}

static void *jump_by_hand(void *unused)
{
    prepare_image(clear_ram);
    VTOR = (uintptr_t)image;
    __asm__ volatile("dsb\n\tmsr msp, %0\n\tmsr control, %2\n\tisb\n\tbx %1"
                     :
                     : "r"(image[0]), "r"(image[1]), "r"(0)
                     : "memory");
    return unused;
}

TEST_PLAIN(boot_gets_past_the_guard_of_a_fiber_that_jumped_by_hand)
{
    run(jump_by_hand);
}
