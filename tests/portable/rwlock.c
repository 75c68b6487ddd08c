#include "support.h"

static int hold_for_a_turn(weft_rwlock_t *lock, int result, char mark)
{
    if (result == 0) {
        test_mark(mark);
        weft_yield();
        test_mark('.');
        weft_rwlock_unlock(lock);
    }
    return result;
}

static int read_once(void *lock)
{
    return hold_for_a_turn(lock, weft_rwlock_read(lock, WEFT_FOREVER), 'r');
}

static int write_once(void *lock)
{
    return hold_for_a_turn(lock, weft_rwlock_write(lock, WEFT_FOREVER), 'W');
}

static int unlock(void *lock)
{
    weft_rwlock_unlock(lock);
    return 0;
}

TEST(rwlock_writer_waits_for_the_last_reader)
{
    weft_rwlock_t lock;
    poison(&lock, sizeof lock);
    weft_rwlock_init(&lock);
    CHECK_OK(weft_rwlock_read(&lock, WEFT_NO_WAIT));
    start_call(read_once, &lock, 0, 0);
    weft_yield();
    weft_fiber_t writer = park_call(write_once, &lock, 0, 0);
    test_settle();
    CHECK_ORDER("r.");
    unlock(&lock);
    CHECK_OK(test_join(writer));
    CHECK_ORDER("W.");
}

TEST(rwlock_starves_neither_side)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_read(&lock, WEFT_FOREVER));
    weft_fiber_t last = {0};
    for (const char *side = "WrrWWr"; *side != '\0'; side++) {
        last = park_call(*side == 'r' ? read_once : write_once, &lock, 0, 0);
    }
    unlock(&lock);
    CHECK_EQ(weft_rwlock_read(&lock, WEFT_NO_WAIT), -ETIMEDOUT);
    test_join(last);
    CHECK_ORDER("W.rr..W.W.r.");
}

TEST(rwlock_reader_of_a_higher_priority_does_not_slip_past_a_writer)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_read(&lock, WEFT_FOREVER));
    weft_fiber_t writer = park_call(write_once, &lock, 0, -1);
    park_call(read_once, &lock, 0, 1);
    CHECK_ORDER("");
    unlock(&lock);
    test_join(writer);
    CHECK_ORDER("r.W.");
}

TEST(rwlock_writer_that_gives_up_lets_readers_in)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_read(&lock, WEFT_FOREVER));
    weft_fiber_t writer = park_call(write_once, &lock, 0, 0);
    park_call(read_once, &lock, 0, 0);
    weft_fiber_t reader = park_call(read_once, &lock, 0, 0);
    CHECK_OK(weft_interrupt(writer, EINTR));
    CHECK_OK(test_join(reader));
    CHECK_EQ(test_join(writer), -EINTR);
    CHECK_ORDER("rr..");
    unlock(&lock);
}

TEST(rwlock_refuses_its_writer_and_bad_arguments)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_EQ(weft_rwlock_read(NULL, WEFT_FOREVER), -EINVAL);
    CHECK_EQ(weft_rwlock_write(NULL, WEFT_FOREVER), -EINVAL);
    CHECK_OK(weft_rwlock_write(&lock, WEFT_FOREVER));
    CHECK_EQ(weft_rwlock_write(&lock, WEFT_FOREVER), -EDEADLK);
    CHECK_EQ(weft_rwlock_read(&lock, WEFT_NO_WAIT), -EDEADLK);
    unlock(&lock);
    CHECK_OK(call_in_fiber(write_once, &lock));
}

TEST(rwlock_unlocked_while_free_panics)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    test_expect_panic("main", "non-owner");
    unlock(&lock);
}

TEST(rwlock_unlocked_by_another_than_the_writer_panics)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_write(&lock, WEFT_FOREVER));
    test_expect_panic("helper", "non-owner");
    call_in_fiber(unlock, &lock);
}

TEST(rwlock_unlocked_in_a_callback_panics)
{
    weft_rwlock_t lock = WEFT_RWLOCK_INIT;
    CHECK_OK(weft_rwlock_read(&lock, WEFT_FOREVER));
    test_expect_panic(NULL, "non-owner");
    call_in_callback(unlock, &lock);
}
