/* Guard pages. */
#include "port.h"

#include <sys/mman.h>
#include <weft/panic.h>

/* Linux 6.13 marks the pages in place. mprotect splits the mapping, so vm.max_map_count limits the
 * number of stacks that it can guard. */
#define GUARD_INSTALL 102
#define GUARD_REMOVE 103

enum { BY_MARKER, BY_PROTECTION };

int weft_guard_install(char *pages, size_t size)
{
    int error = WEFT_SYS(madvise(pages, size, GUARD_INSTALL));
    if (error == 0) {
        return BY_MARKER;
    }
    /* An older kernel, or memory that takes no markers: locked, or mapped from a file. */
    if (error == -EINVAL && WEFT_SYS(mprotect(pages, size, PROT_NONE)) == 0) {
        return BY_PROTECTION;
    }
    return -ENOMEM;
}

/* A leak checker reads all of the program's memory, so this guard only stops writes, as an overflow
 * makes. The page keeps the id of its stack. */
static int install_readable(struct weft_fiber *fiber, char *page)
{
    uintptr_t *id = (uintptr_t *)(void *)page;
    *id = weft_checkers_add_stack(fiber->stack_base, (char *)weft_block_of(fiber));
    if (WEFT_SYS(mprotect(page, WEFT_PAGE, PROT_READ)) != 0) {
        weft_checkers_remove_stack(fiber, *id);
        return -ENOMEM;
    }
    return BY_PROTECTION;
}

int weft_guard_stack(struct weft_fiber *fiber, char *memory)
{
    char *page = memory + -(uintptr_t)memory % WEFT_PAGE;
    fiber->stack_base = page + WEFT_PAGE;
    WEFT_HOST_TAP(guard, fiber);
    int method = weft_memory_is_checked() ? install_readable(fiber, page)
                                          : weft_guard_install(page, WEFT_PAGE);
    weft_block_of(fiber)->port.guard_method = (uint8_t)method;
    return method < 0 ? method : 0;
}

void weft_unguard_stack(struct weft_fiber *fiber)
{
    char *page = fiber->stack_base - WEFT_PAGE;
    int error = weft_block_of(fiber)->port.guard_method == BY_MARKER
                    ? WEFT_SYS(madvise(page, WEFT_PAGE, GUARD_REMOVE))
                    : WEFT_SYS(mprotect(page, WEFT_PAGE, PROT_READ | PROT_WRITE));
    if (error != 0) {
        weft_panic("cannot remove the guard from a stack");
    }
    if (weft_memory_is_checked()) {
        weft_checkers_remove_stack(fiber, *(uintptr_t *)(void *)page);
    }
}
