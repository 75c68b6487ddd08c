/* The high-water mark of a stack: the lowest word that has lost its paint. */
#include "../../kernel/inspect/port.h"

#define PAINT 0xa5c3a5c3U

static uint32_t *first_word(const char *base)
{
    return (uint32_t *)(base + -(uintptr_t)base % sizeof(uint32_t));
}

void weft_port_stack_paint(char *base, char *top)
{
    for (uint32_t *word = first_word(base); (char *)word < top; word++) {
        *word = PAINT;
    }
}

const char *weft_port_stack_lowest(const char *base, const char *top)
{
    const volatile uint32_t *word = first_word(base);
    while ((const char *)word < top && *word == PAINT) {
        word++;
    }
    return (const char *)word;
}
