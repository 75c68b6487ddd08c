/* Private: the error numbers that differ between C libraries, as newlib has them. */
#ifndef WEFT_PRIVATE_PORT_ERRORS_H
#define WEFT_PRIVATE_PORT_ERRORS_H

#define WEFT_PORT_EDEADLK 45
#define WEFT_PORT_ETIMEDOUT 116
#define WEFT_PORT_ECANCELED 140
#define WEFT_PORT_EOVERFLOW 139
#define WEFT_PORT_ENOTSUP 134

#endif
