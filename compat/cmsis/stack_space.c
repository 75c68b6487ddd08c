/* Apart, since a program that links weft_fiber_info paints each new stack. */
#include <weft/private/base.h>

#if WEFT_CMSIS

#include "thread.h"

#include <weft/inspect.h>

uint32_t osThreadGetStackSpace(osThreadId_t thread_id)
{
    const thread_t *thread = thread_id;
    if (begin_call(thread) != osOK) {
        return 0;
    }
    size_t size = thread->stack_size;
    weft_fiber_info_t info;
    int error = weft_fiber_info(thread->fiber, &info);
    end_call(osOK);
    if (error != 0) {
        return 0;
    }
    size = size < info.stack_size ? size : info.stack_size;
    return size > info.stack_used ? (uint32_t)(size - info.stack_used) : 0;
}

#endif
