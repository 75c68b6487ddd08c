/* A fiber's own state when it changes thread. */
#include "../host/state.h"
#include "crew.h"

#if WEFT_LIBC_STATE

static struct outpost outpost;

static void *travel(void *parts)
{
    weft_vcpu_t home = crew_here();
    set_state((int)AS_NUMBER(parts));
    CHECK_OK(weft_migrate(weft_self(), outpost.vcpu));
    check_state((int)AS_NUMBER(parts));
    CHECK_OK(weft_migrate(weft_self(), home));
    check_state((int)AS_NUMBER(parts));
    return NULL;
}

TEST(threads_state_follows_a_migration)
{
    /* The other thread inherits these modes, so the two vCPUs start fibers differently. */
    set_state(ALL_PARTS);
    outpost_open(&outpost);
    set_state(0);
    for (int parts = 0; parts <= ALL_PARTS; parts++) {
        test_join(test_spawn(travel, AS_POINTER(parts), 0));
    }
    outpost_close(&outpost);
}

#endif
