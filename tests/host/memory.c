/* The built-in pool gives back pages after a burst, and keeps its addresses. */
#include "support.h"

#include <sys/mman.h>

#define BURST 400
#define PAGE 4096U

static char *pages[BURST];
static weft_fiber_t fibers[BURST];

static void *touch_a_page(void *index)
{
    char *frame = __builtin_frame_address(0);
    pages[AS_NUMBER(index)] = frame - (uintptr_t)frame % PAGE;
    weft_yield();
    return NULL;
}

static int resident_pages(void)
{
    int count = 0;
    for (int i = 0; i < BURST; i++) {
        unsigned char resident = 0;
        CHECK_OK(mincore(pages[i], PAGE, &resident));
        count += resident & 1;
    }
    return count;
}

static void *burst(void *unused)
{
    for (int i = 0; i < BURST; i++) {
        CHECK_OK(weft_spawn(&fibers[i], touch_a_page, AS_POINTER(i), NULL));
    }
    weft_yield();
    CHECK_EQ(resident_pages(), BURST);
    return unused;
}

TEST_PLAIN(host_memory_goes_back_at_the_end_of_a_run)
{
    CHECK_OK(weft_run(burst, NULL, NULL));
    CHECK_EQ(resident_pages(), 0);
    weft_fiber_t stale = fibers[BURST - 1];
    CHECK_EQ(weft_fiber_state(stale), -ESRCH);
    CHECK_OK(weft_run(burst, NULL, NULL));
    CHECK_EQ(weft_interrupt(stale, EINTR), -ESRCH);
}

#if WEFT_PORT_MANY_VCPUS
/* The vCPU keeps up to two batches of 32. */
TEST(host_memory_goes_back_while_the_vcpu_lives)
{
    burst(NULL);
    for (int look = 0; resident_pages() > 64; look++) {
        CHECK(look < 2000);
        CHECK_OK(weft_sleep(20000));
    }
}
#endif
