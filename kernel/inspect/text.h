/* Text for a caller's write function, with no stdio. */
#ifndef WEFT_INSPECT_TEXT_H
#define WEFT_INSPECT_TEXT_H

#include <weft/inspect.h>

/* Starts as {write, context}. After the first error nothing more is written. */
struct weft_text {
    weft_write_t write;
    void *context;
    int error;
    size_t column; /* characters since the last newline */
    size_t held;
    char buffer[64];
};

void weft_text_put(struct weft_text *text, const char *string);
void weft_text_number(struct weft_text *text, uint64_t number);
/* number / 1000, with three decimals. */
void weft_text_thousandths(struct weft_text *text, uint64_t number);
void weft_text_address(struct weft_text *text, uintptr_t address);
/* Spaces up to `column`, and at least one. */
void weft_text_tab(struct weft_text *text, size_t column);

/* Any bytes in quotes. For a terminal, what is not printable UTF-8 becomes \xNN. In JSON it
 * becomes \uNNNN, and each invalid byte U+FFFD. */
void weft_text_quoted(struct weft_text *text, const char *string);
void weft_text_json(struct weft_text *text, const char *string);

/* Returns the first error, or 0. */
int weft_text_flush(struct weft_text *text);

/* `name` may be NULL. A long one is cut between characters. */
void weft_name_copy(char copy[WEFT_NAME_SIZE], const char *name);

#endif
