/* Failure injection: the linker sends the library's calls into libc through wrappers. */
#ifndef FAILURES_H
#define FAILURES_H

#include "../server_support.h"

/* Runs the scenario in a fresh process for each call that it makes, with that call failing. Each
 * run has to end well, and keep no more memory, descriptors or threads than an untroubled one. */
void fail_each_call(void (*scenario)(void));

/* A scenario sets this to the threads that it leaves idle in the pool. */
extern int offload_threads;

/* The result of a call that succeeds, either at once or after it has reported the injected error
 * and left errno alone. */
#define DESPITE_FAILURE(call)                                                                      \
    __extension__({                                                                                \
        errno = EDOM;                                                                              \
        long outcome_ = (call);                                                                    \
        CHECK_EQ(errno, EDOM);                                                                     \
        outcome_ = outcome_ < 0 && is_injected(outcome_) ? (call) : outcome_;                      \
        CHECK_OK(outcome_ < 0 ? outcome_ : 0);                                                     \
        outcome_;                                                                                  \
    })
bool is_injected(long error);

/* How often the wrapper of that name has been called. */
int calls_of(const char *name);

#endif
