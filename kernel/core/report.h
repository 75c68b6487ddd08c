/* The text of a panic, for ports. It needs no stdio, so a fault or signal handler may use it. */
#ifndef WEFT_CORE_REPORT_H
#define WEFT_CORE_REPORT_H

#include <weft/private/base.h>

#define WEFT_REPORT_NAME_LIMIT 64U

/* Writes "weft: panic in fiber "name": cause" and a newline. A long name is cut short. Its quotes
 * and all but printable ASCII become '?', since there is no room here to decode UTF-8's controls.
 */
static inline void weft_report_panic(const char *fiber, const char *cause,
                                     void (*write)(const char *text))
{
    write("weft: panic");
    if (fiber != NULL) {
        write(" in fiber \"");
        char letter[2] = "";
        for (size_t i = 0; i < WEFT_REPORT_NAME_LIMIT && fiber[i] != '\0'; i++) {
            bool is_plain = fiber[i] >= ' ' && fiber[i] <= '~' && fiber[i] != '"';
            letter[0] = (char)(is_plain ? fiber[i] : '?');
            write(letter);
        }
        write("\"");
    }
    write(": ");
    write(cause);
    write("\n");
}

#endif
