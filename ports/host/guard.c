/* Guard pages. Linux 6.13 can mark pages in place. The other way, mprotect, splits a mapping in
 * three, and a process may have only vm.max_map_count of them. */
#include "guard.h"

#include "../../kernel/core/vcpu.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/panic.h>

#define MADVISE_GUARD_INSTALL 102
#define MADVISE_GUARD_REMOVE 103
#define FUTEX_WAIT_PRIVATE 128
#define SYSCALL_PROCESS_MADVISE 440
#define PIDFD_OF_CALLER (-10000L) /* PIDFD_SELF; older kernels give EBADF */

#define USUAL_MAX_MAP_COUNT 65530L
/* One part in this many of the mappings is left to the rest of the program. */
#define HEADROOM_PARTS 16
/* A burst has its limit worked out as it passes this many, while mappings are quick to count. */
#define SURVEY_AT 256L

/* All relaxed: a stale value moves the limit by a guard or two, or repeats a test. */
static long protected_count;
static long protected_limit = USUAL_MAX_MAP_COUNT / 4;
static bool surveyed;
static bool marks_singly; /* a call for many has been refused */
static enum { UNTESTED, REAL, IGNORED } markers;

bool weft_guard_hides_data;

/* Returns the number of lines, or -1. `*first` becomes the number that the file starts with. */
static long scan_file(const char *path, long *first)
{
    int fd = WEFT_SYS(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0) {
        return -1;
    }
    char text[1024];
    long lines = 0;
    for (ssize_t size; (size = WEFT_SYS(read(fd, text, sizeof text - 1))) > 0;) {
        text[size] = '\0';
        if (first != NULL && lines == 0) {
            *first = WEFT_SYS(strtol(text, NULL, 10));
        }
        for (ssize_t i = 0; i < size; i++) {
            lines += text[i] == '\n';
        }
    }
    WEFT_SYS(close(fd));
    return lines;
}

static void survey_mappings(void)
{
    long most = USUAL_MAX_MAP_COUNT;
    scan_file("/proc/sys/vm/max_map_count", &most);
    long spare = most - most / HEADROOM_PARTS - scan_file("/proc/self/maps", NULL);
    __atomic_store_n(&protected_limit, SURVEY_AT + (spare > 0 ? spare / 2 : 0), __ATOMIC_RELAXED);
}

static void uncount_protection(void)
{
    if (__atomic_sub_fetch(&protected_count, 1, __ATOMIC_RELAXED) < SURVEY_AT / 2) {
        __atomic_store_n(&surveyed, false, __ATOMIC_RELAXED);
    }
}

static bool protect(char *pages, size_t size, int access)
{
    long count = __atomic_add_fetch(&protected_count, 1, __ATOMIC_RELAXED);
    if (count == SURVEY_AT && !__atomic_exchange_n(&surveyed, true, __ATOMIC_RELAXED)) {
        survey_mappings();
    }
    if (count <= __atomic_load_n(&protected_limit, __ATOMIC_RELAXED) &&
        WEFT_SYS(mprotect(pages, size, access)) == 0) {
        return true;
    }
    uncount_protection();
    return false;
}

/* A wait that ends at once is a read that reports a fault, and that no sandbox refuses. */
static bool faults(const void *word)
{
    const struct timespec no_time = {0, 0};
    return WEFT_SYS(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 1, &no_time)) == -EFAULT;
}

/* An emulator may accept the advice and do nothing, so the first marker has to fault. */
static bool mark(char *pages, size_t size)
{
    unsigned known = __atomic_load_n(&markers, __ATOMIC_RELAXED);
    if (known == IGNORED || WEFT_SYS(madvise(pages, size, MADVISE_GUARD_INSTALL)) != 0) {
        return false;
    }
    if (known == UNTESTED) {
        known = faults(pages) ? REAL : IGNORED;
        __atomic_store_n(&markers, known, __ATOMIC_RELAXED);
        if (known == IGNORED) { /* or only the test was refused */
            WEFT_SYS(madvise(pages, size, MADVISE_GUARD_REMOVE));
        }
    }
    return known == REAL;
}

size_t weft_guard_mark_many(const struct iovec *ranges, size_t count)
{
    /* Valgrind does not know the call. */
    if (__atomic_load_n(&markers, __ATOMIC_RELAXED) != REAL || weft_memory_is_checked() ||
        __atomic_load_n(&marks_singly, __ATOMIC_RELAXED)) {
        return 0;
    }
    long bytes = weft_seccomp_may_filter()
                     ? -EPERM
                     : WEFT_SYS(syscall(SYSCALL_PROCESS_MADVISE, PIDFD_OF_CALLER, ranges, count,
                                        (long)MADVISE_GUARD_INSTALL, 0L));
    if (bytes < 0 && bytes != -ENOMEM && bytes != -EINTR) {
        __atomic_store_n(&marks_singly, true, __ATOMIC_RELAXED);
    }
    return bytes > 0 ? (size_t)bytes / ranges->iov_len : 0;
}

enum weft_guard weft_guard_install(char *pages, size_t size)
{
    return mark(pages, size)                 ? WEFT_GUARD_MARKER
           : protect(pages, size, PROT_NONE) ? WEFT_GUARD_PROTECTION
                                             : WEFT_GUARD_NONE;
}

bool weft_guard_remove(char *pages, size_t size, enum weft_guard guard)
{
    if (guard == WEFT_GUARD_MARKER) {
        return WEFT_SYS(madvise(pages, size, MADVISE_GUARD_REMOVE)) == 0;
    }
    if (WEFT_SYS(mprotect(pages, size, PROT_READ | PROT_WRITE)) != 0) {
        return false;
    }
    uncount_protection();
    return true;
}

/* The page keeps the id that a memory checker has for its stack. */
static enum weft_guard guard_checked_stack(struct weft_fiber *fiber, char *page)
{
    uintptr_t *id = (uintptr_t *)(void *)page;
    *id = weft_checkers_add_stack(fiber->stack_base, (char *)weft_block_of(fiber));
    if (!protect(page, WEFT_PAGE, PROT_READ)) {
        weft_checkers_remove_stack(fiber, *id);
        return WEFT_GUARD_NONE;
    }
    return WEFT_GUARD_PROTECTION;
}

/* In the program's memory a guard only stops writes, as an overflow makes: a stale handle or a leak
 * checker may read there. A marker is the last resort, since it stops reads too; and mlockall stops
 * at one, and skips the rest of that mapping. */
static enum weft_guard guard_among_data(struct weft_fiber *fiber, char *page)
{
    if (weft_memory_is_checked()) {
        return guard_checked_stack(fiber, page);
    }
    if (protect(page, WEFT_PAGE, PROT_READ)) {
        return WEFT_GUARD_PROTECTION;
    }
    __atomic_store_n(&weft_guard_hides_data, true, __ATOMIC_RELAXED);
    return mark(page, WEFT_PAGE) ? WEFT_GUARD_MARKER : WEFT_GUARD_NONE;
}

bool weft_guard_examine_handle(weft_fiber_t handle)
{
    const struct weft_fiber *fiber = handle.private_;
    /* The rest of the control block is read only if the id is right. */
    if (__atomic_load_n(&weft_guard_hides_data, __ATOMIC_RELAXED) && faults(&fiber->id)) {
        return false;
    }
    return weft_checkers_glance(&fiber->id) + handle.id_ == 0;
}

int weft_guard_stack(struct weft_fiber *fiber, char *memory)
{
    char *page = memory + -(uintptr_t)memory % WEFT_PAGE;
    fiber->stack_base = page + WEFT_PAGE;
    WEFT_HOST_TAP(guard, fiber);
    enum weft_guard guard;
    while ((guard = guard_among_data(fiber, page)) == WEFT_GUARD_NONE && weft_stacks_release()) {
    }
    weft_block_of(fiber)->port.guard_method = (uint8_t)guard;
    return guard != WEFT_GUARD_NONE ? 0 : -ENOMEM;
}

void weft_unguard_stack(struct weft_fiber *fiber)
{
    char *page = fiber->stack_base - WEFT_PAGE;
    if (!weft_guard_remove(page, WEFT_PAGE, weft_block_of(fiber)->port.guard_method)) {
        weft_panic("cannot remove the guard from a stack");
    }
    if (weft_memory_is_checked()) {
        weft_checkers_remove_stack(fiber, *(uintptr_t *)(void *)page);
    }
}
