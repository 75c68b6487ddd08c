#ifndef RELAY_H
#define RELAY_H

/* Prints a line and returns an exit status. */
int relay(void);

#endif
