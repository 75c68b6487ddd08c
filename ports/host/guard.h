/* Guards for the built-in pool's own memory. */
#ifndef WEFT_HOST_GUARD_H
#define WEFT_HOST_GUARD_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

enum weft_guard { WEFT_GUARD_NONE, WEFT_GUARD_MARKER, WEFT_GUARD_PROTECTION };

/* Makes whole pages inaccessible, and says how. WEFT_GUARD_NONE if it cannot, or if that would
 * leave the program short of mappings. */
enum weft_guard weft_guard_install(char *pages, size_t size);

/* Installs markers with one system call, where Linux allows that. Returns how many of the ranges
 * have one, counted from the first. They are all of one size. */
size_t weft_guard_mark_many(const struct iovec *ranges, size_t count);

bool weft_guard_remove(char *pages, size_t size, enum weft_guard guard);

#endif
