/* Private: the error numbers that differ between C libraries, as Linux has them. */
#ifndef WEFT_PRIVATE_PORT_ERRORS_H
#define WEFT_PRIVATE_PORT_ERRORS_H

#define WEFT_PORT_EDEADLK 35
#define WEFT_PORT_ETIMEDOUT 110
#define WEFT_PORT_ECANCELED 125
#define WEFT_PORT_EOVERFLOW 75
#define WEFT_PORT_ENOTSUP 95

#endif
