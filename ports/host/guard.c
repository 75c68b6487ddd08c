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

void weft_guard_remove(char *pages, size_t size, int method)
{
    int error = method == BY_MARKER ? WEFT_SYS(madvise(pages, size, GUARD_REMOVE))
                                    : WEFT_SYS(mprotect(pages, size, PROT_READ | PROT_WRITE));
    if (error != 0) {
        weft_panic("cannot remove the guard from a stack");
    }
}
