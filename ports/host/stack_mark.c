/* The high-water mark of a stack: its lowest word that is not 0. That is what an untouched page
 * holds, so only resident pages need to be cleared or read, and no other is ever committed.
 *
 * Clearing takes a system call, so spawns do it only once a mark has been asked for. */
#include "../../kernel/inspect/port.h"
#include "checkers.h"

#include <sys/mman.h>

#define PAGES_AT_A_TIME 256U

/* To a sanitizer, a stack's dead frames are off limits and its live ones are their fiber's. */
#define RAW_MEMORY __attribute__((no_sanitize("address", "thread"))) WEFT_NOINLINE

typedef uint64_t __attribute__((may_alias)) word_t;

static bool marks_are_used; /* relaxed: a spawn that races with the first use may go either way */

/* Looks at part of one page. Returns where to stop, or NULL to go on. */
typedef const char *(*look_t)(volatile word_t *word, const volatile word_t *end);

static RAW_MEMORY const char *clear(volatile word_t *word, const volatile word_t *end)
{
    for (; word < end; word++) {
        if (*word != 0) { /* a page that has only been read is resident too, but shared */
            *word = 0;
        }
    }
    return NULL;
}

static RAW_MEMORY const char *find_written(volatile word_t *word, const volatile word_t *end)
{
    for (; word < end; word++) {
        if (*word != 0) {
            return (const char *)word;
        }
    }
    return NULL;
}

/* `base` starts a page, since it lies just above a guard. */
static const char *each_resident_page(const char *base, const char *top, look_t look)
{
    unsigned char resident[PAGES_AT_A_TIME];
    bool known = false;
    for (size_t index = 0; base + index * WEFT_PAGE < top; index++) {
        char *page = (char *)base + index * WEFT_PAGE;
        size_t left = (size_t)(top - page);
        if (index % PAGES_AT_A_TIME == 0) {
            size_t most = PAGES_AT_A_TIME * WEFT_PAGE;
            known = WEFT_SYS(mincore(page, left < most ? left : most, resident)) == 0;
        }
        if (known && (resident[index % PAGES_AT_A_TIME] & 1U) == 0) {
            continue;
        }
        const char *found =
            look((word_t *)page, (word_t *)(left < WEFT_PAGE ? top : page + WEFT_PAGE));
        if (found != NULL) {
            return found;
        }
    }
    return top;
}

void weft_port_stack_paint(char *base, char *top)
{
    if (WEFT_UNLIKELY(__atomic_load_n(&marks_are_used, __ATOMIC_RELAXED))) {
        weft_checkers_mute(true);
        each_resident_page(base, top, clear);
        weft_checkers_mute(false);
    }
}

const char *weft_port_stack_lowest(const char *base, const char *top)
{
    __atomic_store_n(&marks_are_used, true, __ATOMIC_RELAXED);
    weft_checkers_mute(true);
    const char *lowest = each_resident_page(base, top, find_written);
    weft_checkers_mute(false);
    return lowest;
}
