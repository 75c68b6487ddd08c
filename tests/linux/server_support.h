/* What the tests of the scheduler and of I/O share. Sockets stay on the loopback interface. */
#ifndef SERVER_SUPPORT_H
#define SERVER_SUPPORT_H

#include "harness.h"

#include <netinet/in.h>
#include <weft/linux.h>

#ifndef TEST_SANITIZED
#define TEST_SANITIZED 0
#endif

/* For waits that are expected to succeed. */
#define PATIENCE weft_after(30000000)

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define ADD(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_SEQ_CST)

/* In a fiber or a plain thread. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition)) {                                                                         \
        nap(200);                                                                                  \
    }
void nap(uint64_t us);

weft_scheduler_t *new_scheduler(weft_scheduler_options_t options);
weft_scheduler_t *started_scheduler(unsigned vcpus);
void finish_scheduler(weft_scheduler_t *scheduler);

/* Tasks. The first adds 1 to *counter, which is an int. */
void *count_up(void *counter);
void *echo_argument(void *arg);

/* A joinable fiber with a default stack, which has run until it blocked. */
weft_fiber_t start_fiber(weft_entry_t entry, void *arg);

/* Bound to a free port, and listening if it is a stream. */
weft_fd_t open_server(int type, struct sockaddr_in *address);

/* What is written to ends[1] comes out of ends[0]. The sockets work both ways. */
void open_tcp(weft_fd_t ends[2]);
void open_unix(weft_fd_t ends[2]);
void open_pipe(weft_fd_t ends[2]);

/* A field of /proc/self/status, such as "VmRSS" in KiB or "Threads". */
long process_status(const char *field);

#endif
