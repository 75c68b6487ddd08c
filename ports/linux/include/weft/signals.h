/* POSIX signals as something to wait for. Each delivery ends one wait, and is kept until then. */
#ifndef WEFT_SIGNALS_H
#define WEFT_SIGNALS_H

#include <weft/select.h>

WEFT_BEGIN_C

/* Anywhere. From now on deliveries of the signal to any thread are counted and have no other
 * effect. It also unblocks the signal in the calling thread. -EINVAL for a signal that cannot be
 * caught or that reports a fault. */
int weft_signal_catch(int number);

/* Anywhere. Puts the earlier action back, and forgets the deliveries that nobody has taken. */
int weft_signal_release(int number);

/* Catches the signal if need be, and takes one delivery. */
int weft_signal_wait(int number, weft_deadline_t deadline);

/* The same as a case of weft_select. It is a bad case if the signal could not be caught. */
weft_case_t weft_case_signal(int number);

WEFT_END_C

#endif
