/* A handler counts each delivery in an eventfd, which fibers wait on. Unlike a signalfd, that works
 * without the signal being blocked in every thread of the program. */
#include "../../host/unload.h"
#include "operation.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <weft/signals.h>

static struct catcher {
    weft_fd_t counter; /* never closed, since a handler may be about to write to it */
    bool caught;
    struct sigaction earlier;
} catchers[NSIG];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t mask_before_fork;

WEFT_SIGNAL_HANDLER static void count_delivery(int number)
{
    const uint64_t one = 1;
    WEFT_SYS(write(WEFT_PEEK(catchers[number].counter.number), &one, sizeof one));
}

static bool can_be_caught(int number)
{
    /* A handler that returns from a fault only meets it again. */
    return number > 0 && number < NSIG && number != SIGKILL && number != SIGSTOP &&
           number != SIGSEGV && number != SIGBUS && number != SIGFPE && number != SIGILL;
}

/* Under the lock. */
static int open_counter(struct catcher *catcher)
{
    int number = WEFT_SYS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE));
    if (number < 0) {
        return number;
    }
    weft_fd_t counter;
    int error = weft_descriptor_open(&counter, number, WEFT_FD_OTHER);
    if (error != 0) {
        WEFT_SYS(close(number));
        return error;
    }
    catcher->counter.generation_ = counter.generation_;
    WEFT_PUBLISH(catcher->counter.number, number);
    return 0;
}

/* Under the lock. */
static int install(struct catcher *catcher, int number)
{
    int error = catcher->counter.generation_ == 0 ? open_counter(catcher) : 0;
    /* On a vCPU's signal stack, so that a fiber needs no room for the frame. */
    struct sigaction action = {.sa_handler = count_delivery, .sa_flags = SA_RESTART | SA_ONSTACK};
    error = error != 0 ? error : WEFT_SYS(sigaction(number, &action, &catcher->earlier));
    catcher->caught = error == 0;
    return error;
}

static int catch_signal(int number, weft_fd_t *counter)
{
    if (!can_be_caught(number)) {
        return -EINVAL;
    }
    struct catcher *catcher = &catchers[number];
    weft_unload_prepare();
    pthread_mutex_lock(&lock);
    int error = catcher->caught ? 0 : install(catcher, number);
    *counter = catcher->counter;
    pthread_mutex_unlock(&lock);
    if (error == 0) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
    return error;
}

int weft_signal_catch(int number)
{
    weft_fd_t counter;
    return catch_signal(number, &counter);
}

int weft_signal_release(int number)
{
    if (!can_be_caught(number)) {
        return -EINVAL;
    }
    struct catcher *catcher = &catchers[number];
    pthread_mutex_lock(&lock);
    int error = catcher->caught ? WEFT_SYS(sigaction(number, &catcher->earlier, NULL)) : 0;
    if (catcher->caught && error == 0) {
        catcher->caught = false;
        eventfd_t one;
        while (WEFT_SYS(eventfd_read(catcher->counter.number, &one)) == 0) {
        }
    }
    pthread_mutex_unlock(&lock);
    return error;
}

static ssize_t take_delivery(struct weft_descriptor *counter, struct weft_operation *operation)
{
    (void)operation;
    eventfd_t one;
    return WEFT_SYS(eventfd_read(counter->number, &one));
}

int weft_signal_wait(int number, weft_deadline_t deadline)
{
    weft_fd_t counter;
    int error = weft_deadline_misplaced(deadline) ? -EPERM : catch_signal(number, &counter);
    struct weft_operation operation = {.events = WEFT_READABLE, .is_signal = true};
    return error != 0 ? error
                      : (int)weft_operation_perform(counter, &operation, take_delivery, deadline);
}

static int try_take(weft_case_t *choice)
{
    return weft_operation_try_case(choice, take_delivery);
}

weft_case_t weft_case_signal(int number)
{
    static const struct weft_case_type type = {.attempt = try_take,
                                               .probe = weft_operation_probe_case,
                                               .kind = WEFT_WAIT_SIGNAL,
                                               .yields = true};
    weft_fd_t counter;
    bool caught = catch_signal(number, &counter) == 0;
    return weft_operation_case(&type, caught ? counter : (weft_fd_t){0}, WEFT_READABLE);
}

/* The child shares the counters, so no handler may run in it before they are gone. */
static void before_fork(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_mutex_lock(&lock);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

static void after_fork(void)
{
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
    pthread_mutex_unlock(&lock);
}

static void release_all(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct catcher *catcher = &catchers[number];
        if (catcher->caught) {
            sigaction(number, &catcher->earlier, NULL);
        }
        if (catcher->counter.generation_ != 0) {
            WEFT_SYS(close(catcher->counter.number));
            *catcher = (struct catcher){0};
        }
    }
}

static void release_in_child(void)
{
    release_all();
    after_fork();
}

WEFT_AT_UNLOAD static void release_at_unload(void)
{
    if (weft_is_unloading()) {
        release_all();
    }
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(before_fork, after_fork, release_in_child);
}
