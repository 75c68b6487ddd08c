/* A clock that moves only when it is told to. The linker puts it in the place of the board's. */
#ifndef SWEEP_CLOCK_H
#define SWEEP_CLOCK_H

#include <stdint.h>

/* Anywhere. Raises the alarm if that is due. */
void clock_set(uint32_t us);

#endif
