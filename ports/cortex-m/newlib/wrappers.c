/* The functions that the linker's --wrap puts in front of newlib's; mk/flags/cortex-m.mk lists
 * them. A call within one of newlib's files is not wrapped, so both forms of a function are where
 * they share a file. The others, such as printf and putchar, end in one of these. */
#undef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#include "../layout.h"

#if WEFT_LIBC_STATE

#include "hooks.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

/* The linker is told to find this, because newlib's own calls come too late to fetch the file. */
extern const char weft_newlib_wrappers;
const char weft_newlib_wrappers = 0;

#define WRAPPER(type, name, parameters)                                                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    __attribute__((used)) type __wrap_##name parameters

/* Holds the lock of `stream`, unless that is NULL. */
#define ON_STREAM(type, name, parameters, arguments, stream)                                       \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        struct weft_stream_lock *lock = weft_newlib_lock_stream(stream);                           \
        type result = __real_##name arguments;                                                     \
        weft_newlib_unlock_stream(lock);                                                           \
        return result;                                                                             \
    }

#define LOCKED(type, name, parameters, call)                                                       \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        weft_newlib_lock();                                                                        \
        type result = call;                                                                        \
        weft_newlib_unlock();                                                                      \
        return result;                                                                             \
    }

/* The least that scanf takes in any newlib: a set of characters, a number's text and registers. */
#define SCANF_FRAME 680U

/* Streams. */

#define FORMATTED(name, character, stream)                                                         \
    ON_STREAM(int, name, (FILE * f, const character *format, va_list list), (f, format, list),     \
              stream)                                                                              \
    ON_STREAM(int, _##name##_r,                                                                    \
              (struct _reent * r, FILE * f, const character *format, va_list list),                \
              (r, f, format, list), stream)

FORMATTED(vfprintf, char, f)
FORMATTED(vfiprintf, char, f)
FORMATTED(vfwprintf, wchar_t, f)
FORMATTED(vfscanf, char, (weft_newlib_probe_stack(SCANF_FRAME), f))
FORMATTED(vfiscanf, char, f)
FORMATTED(vfwscanf, wchar_t, f)

/* exit and fflush(NULL) visit every stream, and must not wait for a fiber that waits for input. */
static FILE *unless_reading(FILE *stream)
{
    return stream != NULL && (stream->_flags & __SRD) == 0 ? stream : NULL;
}

/* clang-format off */
ON_STREAM(int, putc, (int c, FILE *f), (c, f), f)
ON_STREAM(int, _putc_r, (struct _reent *r, int c, FILE *f), (r, c, f), f)
ON_STREAM(int, puts, (const char *text), (text), stdout)
ON_STREAM(int, fputs, (const char *text, FILE *f), (text, f), f)
ON_STREAM(size_t, fwrite, (const void *data, size_t size, size_t n, FILE *f), (data, size, n, f), f)
ON_STREAM(wint_t, fputwc, (wchar_t c, FILE *f), (c, f), f)
ON_STREAM(int, fputws, (const wchar_t *text, FILE *f), (text, f), f)

ON_STREAM(int, getc, (FILE *f), (f), f)
ON_STREAM(int, _getc_r, (struct _reent *r, FILE *f), (r, f), f)
ON_STREAM(int, fgetc, (FILE *f), (f), f)
ON_STREAM(int, ungetc, (int c, FILE *f), (c, f), f)
ON_STREAM(char *, gets, (char *line), (line), stdin)
ON_STREAM(char *, fgets, (char *line, int size, FILE *f), (line, size, f), f)
ON_STREAM(ssize_t, __getdelim, (char **line, size_t *size, int end, FILE *f), (line, size, end, f), f)
ON_STREAM(size_t, fread, (void *data, size_t size, size_t n, FILE *f), (data, size, n, f), f)
ON_STREAM(wint_t, fgetwc, (FILE *f), (f), f)
ON_STREAM(wint_t, ungetwc, (wint_t c, FILE *f), (c, f), f)
ON_STREAM(wchar_t *, fgetws, (wchar_t *line, int size, FILE *f), (line, size, f), f)

ON_STREAM(int, fseeko, (FILE *f, off_t offset, int from), (f, offset, from), f)
ON_STREAM(int, _fseeko_r, (struct _reent *r, FILE *f, off_t offset, int from), (r, f, offset, from), f)
ON_STREAM(off_t, ftello, (FILE *f), (f), f)
ON_STREAM(off_t, _ftello_r, (struct _reent *r, FILE *f), (r, f), f)
ON_STREAM(int, setvbuf, (FILE *f, char *buffer, int mode, size_t size), (f, buffer, mode, size), f)
ON_STREAM(FILE *, freopen, (const char *path, const char *mode, FILE *f), (path, mode, f), f)
ON_STREAM(int, fclose, (FILE *f), (f), f)
ON_STREAM(int, _fclose_r, (struct _reent *r, FILE *f), (r, f), unless_reading(f))
ON_STREAM(int, _fflush_r, (struct _reent *r, FILE *f), (r, f), unless_reading(f))
/* clang-format on */

/* A fiber may have been preempted in the middle of its read. */
static int flush_output(struct _reent *reent, FILE *stream)
{
    return unless_reading(stream) != NULL ? __wrap__fflush_r(reent, stream) : 0;
}

WRAPPER(int, fflush, (FILE * stream))
{
    if (stream != NULL) {
        return __wrap__fflush_r(_REENT, stream);
    }
#if __NEWLIB__ * 100 + __NEWLIB_MINOR__ >= 403
    return _fwalk_sglue(_REENT, flush_output, &__sglue);
#else
    extern int _fwalk_reent(struct _reent * reent, int (*visit)(struct _reent *, FILE *));
    return _fwalk_reent(_REENT, flush_output);
#endif
}

WRAPPER(void, perror, (const char *text))
{
    struct weft_stream_lock *lock = weft_newlib_lock_stream(stderr);
    __real_perror(text);
    weft_newlib_unlock_stream(lock);
}

WRAPPER(void, __sinit, (struct _reent * reent))
{
    weft_newlib_lock();
    weft_newlib_start_stdio();
    __real___sinit(reent);
    weft_newlib_unlock();
}

/* Finds a free FILE for whatever opens one. */
LOCKED(FILE *, __sfp, (struct _reent * r), (weft_newlib_start_stdio(), __real___sfp(r)))

/* Numbers. `call` works in `own`, which stands in for `caller`. */

#define CONVERSION(type, name, parameters, caller, call)                                           \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        struct _reent *own = weft_newlib_begin_conversion(caller);                                 \
        type result = call;                                                                        \
        weft_newlib_end_conversion(own, caller);                                                   \
        return result;                                                                             \
    }

/* newlib's strtof narrows a double too, but has no form that takes a struct _reent. */
static float narrow(double value, struct _reent *reent)
{
    float result = (float)value;
    if ((isinf(result) && !isinf(value)) || (result == 0 && value != 0)) {
        reent->_errno = ERANGE;
    }
    return result;
}

/* clang-format off */
CONVERSION(double, _strtod_r, (struct _reent *r, const char *text, char **end), r, __real__strtod_r(own, text, end))
CONVERSION(double, _strtod_l, (struct _reent *r, const char *text, char **end, locale_t l), r, __real__strtod_l(own, text, end, l))
CONVERSION(double, strtod, (const char *text, char **end), _REENT, __real__strtod_r(own, text, end))
CONVERSION(double, strtod_l, (const char *text, char **end, locale_t l), _REENT, __real__strtod_l(own, text, end, l))
CONVERSION(float, strtof, (const char *text, char **end), _REENT, narrow(__real__strtod_r(own, text, end), own))
CONVERSION(float, strtof_l, (const char *text, char **end, locale_t l), _REENT, narrow(__real__strtod_l(own, text, end, l), own))
/* clang-format on */

/* The fiber's own copy of a text that the next call would overwrite, with `spare` bytes to grow. */
static char *keep(const void *key, const char *text, size_t spare)
{
    if (text == NULL) {
        return NULL;
    }
    size_t size = strlen(text) + 1U;
    return memcpy(weft_newlib_storage(key, size + spare), text, size);
}

#define DIGITS_AFTER_POINT 3 /* the mode of %f */
#define POINT_OF_NO_NUMBER 9999

/* printf holds the digits while it waits for its stream, and first pads them with zeros in place.
 */
static char *keep_digits(const char *digits, int mode, int count, const int *point, char **end)
{
    static const char key;
    if (digits == NULL) {
        return NULL;
    }
    size_t spare = count > 0 ? (size_t)count + 1U : 1U;
    if (mode == DIGITS_AFTER_POINT && *point > 0 && *point != POINT_OF_NO_NUMBER) {
        spare += (size_t)*point;
    }
    char *copy = keep(&key, digits, spare);
    if (end != NULL) {
        *end = copy + strlen(copy);
    }
    return copy;
}

#define TO_DIGITS(name, type)                                                                      \
    CONVERSION(                                                                                    \
        char *, name,                                                                              \
        (struct _reent * r, type value, int mode, int count, int *point, int *sign, char **end),   \
        r,                                                                                         \
        keep_digits(__real_##name(own, value, mode, count, point, sign, end), mode, count, point,  \
                    end))

TO_DIGITS(_dtoa_r, double)
TO_DIGITS(_ldtoa_r, long double)

/* Texts in a buffer of newlib's. Each wrapper's address is its key. */

#define KEPT(name, arguments)                                                                      \
    keep((const void *)(uintptr_t)__wrap_##name, __real_##name arguments, 0)
#define CONVERTED(name)                                                                            \
    LOCKED(char *, name, (double value, int count, int *point, int *sign, char *buffer),           \
           buffer != NULL ? __real_##name(value, count, point, sign, buffer)                       \
                          : KEPT(name, (value, count, point, sign, NULL)))

CONVERTED(ecvtbuf)
CONVERTED(fcvtbuf)
LOCKED(char *, l64a, (long value), KEPT(l64a, (value)))
LOCKED(char *, strsignal, (int number), KEPT(strsignal, (number)))

/* What the printf family calls from inside its large frames: in either newlib, in the full one, and
 * in newlib-nano. scanf may call nothing, so its frame is probed beforehand. */

#define PROBED(type, name, parameters, arguments, bytes)                                           \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        weft_newlib_probe_stack(bytes);                                                            \
        return __real_##name arguments;                                                            \
    }

/* clang-format off */
PROBED(int, _svfprintf_r, (struct _reent *r, FILE *f, const char *format, va_list list), (r, f, format, list), 0)
PROBED(struct lconv *, _localeconv_r, (struct _reent *r), (r), 0)
PROBED(int, _printf_i, (struct _reent *r, void *data, FILE *f, void (*put)(void), va_list *list), (r, data, f, put, list), 0)
PROBED(int, __ssvfscanf_r, (struct _reent *r, FILE *f, const char *format, va_list list), (r, f, format, list), SCANF_FRAME)
/* clang-format on */

/* A multibyte character that has been read in part. */

WRAPPER(size_t, mbrtowc, (wchar_t * out, const char *text, size_t size, mbstate_t *state))
{
    static mbstate_t shared;
    return __real_mbrtowc(out, text, size,
                          state != NULL ? state : weft_newlib_own(&shared, sizeof shared));
}

WRAPPER(size_t, mbrlen, (const char *text, size_t size, mbstate_t *state))
{
    static mbstate_t shared;
    return __real_mbrlen(text, size,
                         state != NULL ? state : weft_newlib_own(&shared, sizeof shared));
}

#endif
