/* Hides the C library's header, as lwIP's does in an STM32Cube project. Like that one it has
 * Linux's numbers where newlib's differ, lacks some names, and declares a plain variable. */
#ifndef FOREIGN_ERRNO_H
#define FOREIGN_ERRNO_H

#define EPERM 1
#define ENOMEM 12
#define EINVAL 22
#define ERANGE 34
#define EDEADLK 35
#define EOVERFLOW 75
#define ETIMEDOUT 110

extern int errno;

#endif
