/* The hog detector's probes, and what it asks of a port with many vCPUs. */
#ifndef WEFT_INSPECT_HOG_H
#define WEFT_INSPECT_HOG_H

#include "port.h"

/* What the last check saw of one vCPU. */
struct weft_probe {
    uint64_t since;
    uintptr_t vcpu_id; /* 0: no probe is out */
    const struct weft_fiber *context;
    bool doubtful;
    bool reported;
};

/* The same for one turn in a vCPU that preempts. */
struct weft_turn_probe {
    uint64_t us;
    const struct weft_fiber *context;
    bool has_run; /* since the last check */
    bool reported;
};

/* Under a hold. The turn that has held others up since the last check, or NULL. */
#if WEFT_PORT_PREEMPTS
struct weft_turn_probe *weft_hog_sample_bands(struct weft_vcpu *vcpu);
#else
#define weft_hog_sample_bands(vcpu) NULL
#endif

struct weft_probe *weft_port_probe(const struct weft_vcpu *vcpu);

/* Whether it waits for events, and so would not notice a probe. */
bool weft_port_vcpu_sleeps(const struct weft_vcpu *vcpu);

/* In the child of a fork, where the thread that was checking is gone. */
void weft_hog_forget_check(void);

#endif
