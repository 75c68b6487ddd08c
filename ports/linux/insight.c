/* The vCPUs and the waits of Linux, for the fiber table, the hog detector and tracing. */
#include "../../kernel/inspect/port.h"
#include "io/descriptor.h"

struct weft_vcpu *weft_port_next_vcpu(const struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *next =
        vcpu != NULL ? weft_linux_vcpu_of(vcpu)->next : WEFT_PEEK(weft_linux_vcpus);
    return next != NULL ? &next->core : NULL;
}

unsigned weft_port_vcpu_number(const struct weft_vcpu *vcpu)
{
    return weft_linux_vcpu_of(vcpu)->tag - 1U;
}

int weft_port_hold_cancellation(void)
{
    int earlier;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &earlier);
    return earlier;
}

void weft_port_restore_cancellation(int earlier)
{
    pthread_setcancelstate(earlier, &earlier);
}

static WEFT_UNLOCKED_READS int number_of(const struct weft_fd_queue *queue)
{
    return WEFT_GLANCE(weft_descriptor_of(queue)->number);
}

weft_wait_info_t weft_port_describe_wait(const struct weft_waitq *queue, unsigned kind)
{
    static const char *const names[] = {
        [WEFT_WAIT_DESCRIPTOR] = "descriptor", [WEFT_WAIT_SIGNAL] = "signal",
        [WEFT_WAIT_OFFLOAD] = "offload",       [WEFT_WAIT_BACKLOG] = "backlog",
        [WEFT_WAIT_SCHEDULER] = "scheduler",   [WEFT_WAIT_TASKS] = "tasks"};
    weft_wait_info_t wait = {kind < sizeof names / sizeof *names ? names[kind] : "port", NULL, -1};
    if (kind == WEFT_WAIT_DESCRIPTOR) {
        wait.descriptor = number_of(WEFT_CONTAINER(queue, struct weft_fd_queue, waiters));
    }
    return wait;
}
