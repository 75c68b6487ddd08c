/* The errors that the portable calls return, negated. Each has the value that the C library gives
 * the name without WEFT_, and keeps it when another header redefines that name, as lwIP's does. */
#ifndef WEFT_ERRORS_H
#define WEFT_ERRORS_H

#include <weft/private/port_errors.h>

#define WEFT_EPERM 1
#define WEFT_ESRCH 3
#define WEFT_EAGAIN 11
#define WEFT_ENOMEM 12
#define WEFT_EBUSY 16
#define WEFT_EINVAL 22
#define WEFT_EPIPE 32
#define WEFT_ENODATA 61
#define WEFT_EDEADLK WEFT_PORT_EDEADLK
#define WEFT_ETIMEDOUT WEFT_PORT_ETIMEDOUT
#define WEFT_ECANCELED WEFT_PORT_ECANCELED
#define WEFT_EOVERFLOW WEFT_PORT_EOVERFLOW
#define WEFT_ENOTSUP WEFT_PORT_ENOTSUP

#endif
