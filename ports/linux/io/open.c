/* Taking on a descriptor: finding its kind, and a way to use it that does not block. */
#include "descriptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PSEUDOTERMINAL_MASTER makedev(5, 2) /* /dev/ptmx */

static enum weft_descriptor_kind socket_kind(int domain, int type, int protocol)
{
    if (type != SOCK_STREAM) {
        return domain == AF_UNIX ? WEFT_FD_UNIX_MESSAGES : WEFT_FD_MESSAGES;
    }
    bool is_tcp =
        (domain == AF_INET || domain == AF_INET6) && (protocol == 0 || protocol == IPPROTO_TCP);
    return is_tcp ? WEFT_FD_TCP : WEFT_FD_STREAM;
}

/* A weft_descriptor_kind, or an error. */
static int find_kind(int number, struct stat *status)
{
    int error = WEFT_SYS(fstat(number, status));
    if (error != 0) {
        return error;
    }
    if (!S_ISSOCK(status->st_mode)) {
        return S_ISFIFO(status->st_mode) ? WEFT_FD_PIPE : WEFT_FD_OTHER;
    }
    static const int names[] = {SO_DOMAIN, SO_TYPE, SO_PROTOCOL};
    int values[3] = {0};
    for (size_t i = 0; i < 3 && error == 0; i++) {
        socklen_t size = sizeof values[i];
        error = WEFT_SYS(getsockopt(number, SOL_SOCKET, names[i], &values[i], &size));
    }
    return error != 0 ? error : (int)socket_kind(values[0], values[1], values[2]);
}

/* O_NONBLOCK on such a file would reach stdio, which then drops output, and the shell. A socket
 * that is not connected has neither, and accept and connect need the flag. */
static bool is_standard_stream(int number, const struct stat *status)
{
    bool found = false;
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO && !found; standard++) {
        struct stat other;
        found = WEFT_SYS(fstat(standard, &other)) == 0 && other.st_dev == status->st_dev &&
                other.st_ino == status->st_ino;
    }
    if (found && S_ISSOCK(status->st_mode)) {
        struct sockaddr peer;
        return WEFT_SYS(getpeername(number, &peer, &(socklen_t){sizeof peer})) == 0;
    }
    return found && (status->st_mode & S_IFMT) != 0; /* eventfds and the like all share one inode */
}

/* The io_number of a standard stream. A socket has MSG_DONTWAIT, and a file never waits. A pipe or
 * a terminal is opened again, which gives it flags of its own; but not a pseudoterminal's master,
 * where that would make a new terminal. */
static int open_io_number(int number, int flags, const struct stat *status)
{
    if (!S_ISFIFO(status->st_mode) && !S_ISCHR(status->st_mode)) {
        return number;
    }
    if (S_ISCHR(status->st_mode) && status->st_rdev == PSEUDOTERMINAL_MASTER) {
        return WEFT_FD_BLOCKS;
    }
    char path[sizeof "/proc/self/fd/2147483647"];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", number);
    int copy = WEFT_SYS(open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    return copy >= 0 ? copy : WEFT_FD_BLOCKS;
}

int weft_fd_open(weft_fd_t *out, int number)
{
    struct stat status;
    int flags = out != NULL ? WEFT_SYS(fcntl(number, F_GETFL)) : -EINVAL;
    int kind = flags < 0 ? flags : find_kind(number, &status);
    weft_fd_t fd = {0};
    int error =
        kind < 0 ? kind : weft_descriptor_open(&fd, number, (enum weft_descriptor_kind)kind);
    if (error != 0) {
        return error;
    }
    if ((flags & O_NONBLOCK) == 0 && is_standard_stream(number, &status)) {
        int io_number = open_io_number(number, flags, &status);
        WEFT_STORE_RELAXED(weft_descriptor_find(number)->io_number, io_number);
    } else if ((flags & O_NONBLOCK) == 0) {
        error = WEFT_SYS(fcntl(number, F_SETFL, flags | O_NONBLOCK));
    }
    if (error == 0) {
        *out = fd;
    } else {
        weft_fd_release(fd);
    }
    return error;
}

int weft_socket(weft_fd_t *out, int domain, int type, int protocol)
{
    const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    int number = out != NULL ? WEFT_SYS(socket(domain, type | flags, protocol)) : -EINVAL;
    if (number < 0) {
        return number;
    }
    int error = weft_descriptor_open(out, number, socket_kind(domain, type & ~flags, protocol));
    if (error != 0) {
        WEFT_SYS(close(number));
    }
    return error;
}
