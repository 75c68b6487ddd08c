#include "support.h"

struct question {
    weft_mutex_t *mutex;
    weft_fiber_t owner;
};

static int ask(void *arg)
{
    struct question *question = arg;
    question->owner = weft_mutex_owner(question->mutex);
    return 0;
}

TEST(mutex_owner_follows_a_hand_over)
{
    weft_mutex_t mutex = WEFT_MUTEX_INIT_RECURSIVE;
    CHECK_STATE(weft_mutex_owner(&mutex), -ESRCH);
    weft_mutex_lock(&mutex);
    weft_mutex_lock(&mutex);
    weft_fiber_t heir = park_call(lock_and_unlock, &mutex, 0, 0);
    weft_mutex_unlock(&mutex);
    struct question question = {.mutex = &mutex};
    call_in_interrupt(ask, &question);
    CHECK(weft_fiber_equal(question.owner, weft_self()));
    CHECK_STATE(question.owner, WEFT_RUNNING);

    weft_mutex_unlock(&mutex);
    CHECK(weft_fiber_equal(weft_mutex_owner(&mutex), heir)); /* before it has run */
    CHECK_OK(test_join(heir));
    CHECK_STATE(weft_mutex_owner(&mutex), -ESRCH);
}
