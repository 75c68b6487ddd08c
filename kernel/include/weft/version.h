/* The version of these headers. Before 1.0, a new minor version may change the interface. */
#ifndef WEFT_VERSION_H
#define WEFT_VERSION_H

/* The build files read these three lines. */
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0

/* For #if WEFT_VERSION >= WEFT_VERSION_OF(0, 2, 0). */
#define WEFT_VERSION_OF(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))
#define WEFT_VERSION WEFT_VERSION_OF(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH)

#define WEFT_SPELL_(major, minor, patch) #major "." #minor "." #patch
#define WEFT_DOTTED_(major, minor, patch) WEFT_SPELL_(major, minor, patch)
#define WEFT_VERSION_STRING WEFT_DOTTED_(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH)

#endif
