/* Blocking calls of POSIX that block only their fiber. They take plain descriptors, whose flags
 * they leave alone. Each gives -ETIMEDOUT at its deadline, -code when interrupted, or the system
 * call's error. It needs a fiber, or works anywhere with WEFT_NO_WAIT. */
#ifndef WEFT_POSIX_H
#define WEFT_POSIX_H

#include <poll.h>
#include <sys/types.h>
#include <weft/time.h>

WEFT_BEGIN_C

struct addrinfo;

/* poll(2). Returns how many entries have events, and never 0. */
int weft_poll(struct pollfd *fds, nfds_t count, weft_deadline_t deadline);

/* Anywhere, just before a plain close. Calls of weft_poll that wait for the descriptor give
 * POLLNVAL for it. weft_close does this itself. */
void weft_poll_cancel(int fd);

/* What would block goes to a thread. The deadline and interrupts apply only until it has one. The
 * count is short only at the end of the file, or if something stopped the call part of the way. */
ssize_t weft_pread(int fd, void *buffer, size_t size, off_t offset, weft_deadline_t deadline);
ssize_t weft_pwrite(int fd, const void *buffer, size_t size, off_t offset,
                    weft_deadline_t deadline);
int weft_fsync(int fd, weft_deadline_t deadline);

/* getaddrinfo(3); free *found with freeaddrinfo. A result above 0 is the resolver's refusal, an
 * EAI_ code negated. The deadline and interrupts also end a lookup that is under way. */
int weft_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                     struct addrinfo **found, weft_deadline_t deadline);

/* Waits for the end of one child, reaps it, and returns 0. `status` may be NULL. */
int weft_waitpid(pid_t child, int *status, weft_deadline_t deadline);

WEFT_END_C

#endif
