/* File I/O. What the page cache can do at once is done in the fiber, and the rest on a thread. */
#include "../offload.h"
#include "../tick.h"
#include "../wait_kinds.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <weft/posix.h>

/* From Linux's headers, which a musl toolchain may lack. */
#define NOWAIT_FLAG 8
#define TMPFS_TYPE 0x01021994

#define SECTOR 512U

struct file_transfer {
    int fd;
    bool writes;
    char *buffer;
    size_t size;
    off_t offset;
    size_t done;
};

/* Goes on from `done`. Returns 0 or an error, as a pointer. */
static void *transfer_rest(void *arg)
{
    struct file_transfer *file = arg;
    ssize_t count = 1;
    while (file->done < file->size && (count > 0 || count == -EINTR)) {
        char *at = file->buffer + file->done;
        size_t left = file->size - file->done;
        off_t offset = file->offset + (off_t)file->done;
        count = WEFT_SYS(file->writes ? pwrite(file->fd, at, left, offset)
                                      : pread(file->fd, at, left, offset));
        file->done += count > 0 ? (size_t)count : 0;
    }
    return (void *)(count < 0 ? count : 0);
}

/* Direct I/O and synchronous writes wait for the device even under RWF_NOWAIT. A read that is not
 * aligned as direct I/O must be is spared the question. */
static bool waits_for_device(const struct file_transfer *file)
{
    if (!file->writes &&
        ((uintptr_t)file->buffer | file->size | (size_t)file->offset) % SECTOR != 0) {
        return false;
    }
    int flags = WEFT_SYS(fcntl(file->fd, F_GETFL));
    return flags > 0 && (flags & (file->writes ? O_DIRECT | O_DSYNC : O_DIRECT)) != 0;
}

/* A short count may also mean that the rest is not cached, and on Linux 5.9 and 5.10 so may 0. */
static bool is_at_end(const struct file_transfer *file)
{
    struct stat status;
    return !file->writes && WEFT_SYS(fstat(file->fd, &status)) == 0 && S_ISREG(status.st_mode) &&
           status.st_size != 0 && file->offset + (off_t)file->done >= status.st_size;
}

static bool is_in_memory(int fd)
{
    struct statfs system;
    struct stat status; /* devices lie in a tmpfs too */
    return WEFT_SYS(fstatfs(fd, &system)) == 0 && system.f_type == TMPFS_TYPE &&
           WEFT_SYS(fstat(fd, &status)) == 0 && S_ISREG(status.st_mode);
}

/* Returns 0, an error, or -EAGAIN if a thread must do the rest. */
WEFT_INLINE int transfer_cached(struct file_transfer *file)
{
    if (waits_for_device(file)) {
        return -EAGAIN;
    }
    struct iovec part = {file->buffer, file->size};
    long count = WEFT_SYS(syscall(file->writes ? SYS_pwritev2 : SYS_preadv2, (long)file->fd, &part,
                                  1L, file->offset, 0L, (long)NOWAIT_FLAG));
    if (count >= 0) {
        file->done = (size_t)count;
        return file->done == file->size || is_at_end(file) ? 0 : -EAGAIN;
    }
    /* File systems, old kernels and system call filters each refuse the flag in their own way. */
    if (count == -EOPNOTSUPP || count == -EINVAL || count == -ENOSYS || count == -EPERM) {
        return is_in_memory(file->fd) ? (int)(intptr_t)transfer_rest(file) : -EAGAIN;
    }
    return count == -EINTR ? -EAGAIN : (int)count;
}

/* The call returns 0 or an error. With `keeps_interrupt`, the caller will report no error. */
static int on_thread(weft_entry_t call, void *arg, bool keeps_interrupt, weft_deadline_t deadline)
{
    if (deadline.private_ == 0) {
        return -ETIMEDOUT;
    }
    void *result = NULL;
    int error = weft_offload_to(&weft_offload_pools[WEFT_POOL_FILES], call, arg, &result, deadline);
    if (keeps_interrupt && error != 0 && error != -EAGAIN && !weft_wait_expired()) {
        weft_interrupt_keep(error);
    }
    return error != 0 ? error : (int)(intptr_t)result;
}

WEFT_INLINE ssize_t transfer(struct file_transfer *file, weft_deadline_t deadline)
{
    if (weft_wait_is_forbidden(deadline)) {
        return -EPERM;
    }
    if (file->offset < 0 || file->size > (size_t)(SSIZE_MAX - file->offset)) {
        return -EINVAL;
    }
    int error = transfer_cached(file);
    if (error == -EAGAIN) {
        error = on_thread(transfer_rest, file, file->done != 0, deadline);
    } else if (deadline.private_ != 0 && weft_tick_is_pending()) {
        weft_yield();
    }
    return file->done != 0 ? (ssize_t)file->done : error;
}

ssize_t weft_pread(int fd, void *buffer, size_t size, off_t offset, weft_deadline_t deadline)
{
    return transfer(&(struct file_transfer){fd, false, buffer, size, offset, 0}, deadline);
}

ssize_t weft_pwrite(int fd, const void *buffer, size_t size, off_t offset, weft_deadline_t deadline)
{
    return transfer(&(struct file_transfer){fd, true, (void *)buffer, size, offset, 0}, deadline);
}

static void *synchronise(void *fd)
{
    return (void *)(intptr_t)WEFT_SYS(fsync(*(int *)fd));
}

int weft_fsync(int fd, weft_deadline_t deadline)
{
    return on_thread(synchronise, &fd, false, deadline);
}
