#include "../../kernel/core/port.h"

#include <errno.h>
#include <sys/prctl.h>

bool weft_seccomp_may_filter(void)
{
    int mode = WEFT_SYS(prctl(PR_GET_SECCOMP, 0, 0, 0, 0));
    return mode != 0 && mode != -EINVAL; /* the latter: Linux was built without filters */
}
