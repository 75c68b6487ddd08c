/* Built, like the library, with foreign_errno/ on the include path. Errors keep newlib's numbers,
 * and newlib's errno stays with its fiber. */
#include <weft.h>

#include <sys/reent.h>

#ifdef FOREIGN_ERRNO_H
_Static_assert(ETIMEDOUT != WEFT_ETIMEDOUT, "the header differs from newlib's");
#endif

WEFT_STACK_POOL(stacks, 2, 512);

static int failures;

static void expect(int result, int named, int number)
{
    failures += result != -named || named != number;
}

static void *sleep_for_ever(void *unused)
{
    _REENT->_errno = 2;
    expect(weft_sleep(UINT64_MAX), WEFT_ECANCELED, 140);
    return unused;
}

static void *first(void *unused)
{
    weft_sem_t sem = WEFT_SEM_INIT_MAX(0, 1);
    weft_options_t options = {.pool = &stacks, .joinable = true};
    weft_fiber_t fiber = {0};
    _REENT->_errno = 1;
    expect(weft_spawn(&fiber, sleep_for_ever, NULL, &options), 0, 0);
    expect(weft_spawn(NULL, sleep_for_ever, NULL, &options), WEFT_ENOMEM, 12);
    expect(weft_sem_try_take(&sem), WEFT_ETIMEDOUT, 116);
    expect(weft_sem_take(&sem, weft_after(100)), WEFT_ETIMEDOUT, 116);
    expect(weft_sem_give(&sem), 0, 0);
    expect(weft_sem_give(&sem), WEFT_EOVERFLOW, 139);
    expect(weft_join(weft_self(), NULL), WEFT_EDEADLK, 45);
    expect(weft_shutdown(fiber, true), 0, 0);
    expect(weft_join(fiber, NULL), 0, 0);
    expect(weft_join(fiber, NULL), WEFT_ESRCH, 3);
    failures += _REENT->_errno != 1;
    return unused;
}

int main(void)
{
    return weft_run(first, NULL, &(weft_options_t){.pool = &stacks}) != 0 || failures != 0;
}
