#include "text.h"

#include "port.h"

#include <string.h>

#define REPLACEMENT 0xfffdU

static bool continues_a_character(char byte)
{
    return ((unsigned char)byte & 0xc0U) == 0x80U;
}

int weft_text_flush(struct weft_text *text)
{
    if (text->error == 0 && text->held != 0) {
        int begun = weft_callback_begin();
        int result = text->write(text->context, text->buffer, text->held);
        weft_callback_end(begun);
        text->error = result < 0 ? result : 0;
    }
    text->held = 0;
    return text->error;
}

static void put_byte(struct weft_text *text, char byte)
{
    if (text->held == sizeof text->buffer) {
        weft_text_flush(text);
    }
    text->buffer[text->held++] = byte;
    text->column = byte == '\n' ? 0 : text->column + !continues_a_character(byte);
}

void weft_text_put(struct weft_text *text, const char *string)
{
    for (; *string != '\0'; string++) {
        put_byte(text, *string);
    }
}

static void put_digits(struct weft_text *text, uint64_t number, unsigned base, size_t least)
{
    char digits[20];
    size_t count = 0;
    for (; number != 0 || count < least; number /= base) {
        digits[count++] = "0123456789abcdef"[number % base];
    }
    while (count != 0) {
        put_byte(text, digits[--count]);
    }
}

void weft_text_number(struct weft_text *text, uint64_t number)
{
    put_digits(text, number, 10, 1);
}

void weft_text_thousandths(struct weft_text *text, uint64_t number)
{
    put_digits(text, number / 1000U, 10, 1);
    put_byte(text, '.');
    put_digits(text, number % 1000U, 10, 3);
}

void weft_text_address(struct weft_text *text, uintptr_t address)
{
    weft_text_put(text, "0x");
    put_digits(text, address, 16, 1);
}

void weft_text_tab(struct weft_text *text, size_t column)
{
    do {
        put_byte(text, ' ');
    } while (text->column < column);
}

/* Returns the length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
static size_t decode(const char *bytes, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = (unsigned char)bytes[0];
    *code = first;
    if (first < 0x80U) {
        return 1;
    }
    if (first < 0xc0U || first >= 0xf8U) {
        return 0;
    }
    size_t length = 2U + (first >= 0xe0U) + (first >= 0xf0U);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!continues_a_character(bytes[i])) {
            return 0;
        }
        *code = *code << 6U | ((unsigned char)bytes[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800U && *code <= 0xdfffU;
    return *code >= least[length] && *code <= 0x10ffffU && !is_surrogate ? length : 0;
}

/* Controls, line separators, and the marks that would reorder the text after them. */
static bool is_control(uint32_t code)
{
    return code < 0x20U || (code >= 0x7fU && code <= 0x9fU) || code == 0x61cU || code == 0x200eU ||
           code == 0x200fU || (code >= 0x2028U && code <= 0x202eU) ||
           (code >= 0x2066U && code <= 0x2069U);
}

static void put_string(struct weft_text *text, const char *string, bool json)
{
    put_byte(text, '"');
    while (*string != '\0') {
        uint32_t code;
        size_t length = decode(string, &code);
        const char *end = string + (length != 0 ? length : 1);
        bool plain = length != 0 && !is_control(code);
        if (plain && (code == '"' || code == '\\')) {
            put_byte(text, '\\');
        } else if (!plain && json) {
            weft_text_put(text, "\\u");
            put_digits(text, length != 0 ? code : REPLACEMENT, 16, 4);
        }
        for (; string != end; string++) {
            if (plain) {
                put_byte(text, *string);
            } else if (!json) {
                weft_text_put(text, "\\x");
                put_digits(text, (unsigned char)*string, 16, 2);
            }
        }
    }
    put_byte(text, '"');
}

void weft_text_quoted(struct weft_text *text, const char *string)
{
    put_string(text, string, false);
}

void weft_text_json(struct weft_text *text, const char *string)
{
    put_string(text, string, true);
}

void weft_name_copy(char copy[WEFT_NAME_SIZE], const char *name)
{
    static const char dots[] = "...";
    name = name != NULL ? name : "unnamed";
    for (size_t i = 0; i < WEFT_NAME_SIZE; i++) {
        copy[i] = name[i];
        if (name[i] == '\0') {
            return;
        }
    }
    size_t cut = WEFT_NAME_SIZE - sizeof dots;
    for (unsigned back = 0; back < 3 && continues_a_character(copy[cut]); back++) {
        cut--;
    }
    memcpy(&copy[cut], dots, sizeof dots);
}
