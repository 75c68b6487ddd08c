/* Weft's names for its errors, beside the C library's and under a header that redefines those. */
#include <errno.h>

static const int libc_values[] = {EPERM,   ESRCH,   EAGAIN,    ENOMEM,    EBUSY,     EINVAL, EPIPE,
                                  ENODATA, EDEADLK, ETIMEDOUT, ECANCELED, EOVERFLOW, ENOTSUP};

#undef EPERM
#define EPERM 999
#undef EINVAL
#define EINVAL 999
#undef ETIMEDOUT
#define ETIMEDOUT 999
#undef EOVERFLOW
#define EOVERFLOW 999

#include "support.h"

TEST(errors_have_the_values_of_the_c_library)
{
    static const int values[] = {WEFT_EPERM,   WEFT_ESRCH,     WEFT_EAGAIN,    WEFT_ENOMEM,
                                 WEFT_EBUSY,   WEFT_EINVAL,    WEFT_EPIPE,     WEFT_ENODATA,
                                 WEFT_EDEADLK, WEFT_ETIMEDOUT, WEFT_ECANCELED, WEFT_EOVERFLOW,
                                 WEFT_ENOTSUP};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        CHECK_EQ(values[i], libc_values[i]);
    }
}

TEST(errors_survive_a_header_that_redefines_them)
{
    weft_sem_t sem = WEFT_SEM_INIT_MAX(0, 1);
    CHECK_EQ(weft_sem_try_take(&sem), -WEFT_ETIMEDOUT);
    CHECK_EQ(weft_sem_take(&sem, weft_after(10)), -WEFT_ETIMEDOUT);
    CHECK_OK(weft_sem_give(&sem));
    CHECK_EQ(weft_sem_give(&sem), -WEFT_EOVERFLOW);
}
