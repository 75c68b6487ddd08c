/* The vCPUs of the process, for the fiber table, the hog detector and tracing. */
#include "insight_port.h"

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
