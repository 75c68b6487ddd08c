/* Weft in a shared object that dlclose may unload. */
#ifndef WEFT_HOST_UNLOAD_H
#define WEFT_HOST_UNLOAD_H

#include <stdbool.h>

/* Marks a function that runs after the object's own destructors. That is also at exit, when other
 * threads may still be using Weft, so it must do nothing unless weft_is_unloading. */
#define WEFT_AT_UNLOAD __attribute__((destructor(101)))
bool weft_is_unloading(void);

/* Call it before taking anything that an unload must give back. */
void weft_unload_prepare(void);

/* Keeps Weft's code loaded, and returns a handle for dlclose. NULL if it cannot be unloaded anyway.
 * It takes the dynamic loader's lock, so the caller holds none. */
void *weft_unload_prevent(void);

/* Closes that handle once the calling thread has ended, from libc's code and not from Weft's. */
void weft_unload_allow_at_thread_exit(void *handle);

/* Closes it now. */
void weft_unload_allow(void *handle);

#endif
