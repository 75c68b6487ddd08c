/* Holding preemption off. */
#include "vcpu.h"

#include <weft/panic.h>

#if WEFT_PORT_PREEMPTS

/* Returns whether the last hold has ended, and a choice that it put off is now asked for. */
WEFT_INLINE bool end_hold(unsigned holds_left)
{
    weft_preempt_set_holds(holds_left);
    if (WEFT_LIKELY(weft_vcpu_head()->undecided == 0) || holds_left != 0) {
        return false;
    }
    weft_port_request_switch();
    return true;
}

void weft_preempt_release(void)
{
    if (end_hold(weft_vcpu_head()->holds - 1U)) {
        weft_port_take_request();
    }
}

void weft_waitq_pause(weft_key_t key)
{
    unsigned holds = weft_vcpu_head()->holds;
    weft_preempt_set_holds(holds + 1U);
    weft_port_pause(key); /* ISRs come here, and the hold keeps fibers out */
    end_hold(holds);
}

/* The idle context counts too, for a timer callback. No fiber preempts an ISR anyway. */
void weft_preempt_disable(void)
{
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (vcpu == NULL) {
        return;
    }
    weft_key_t key = weft_port_lock(NULL);
    weft_block_of(vcpu->head.current)->preempt_depth++;
    if (WEFT_UNLIKELY(vcpu->head.next != vcpu->head.current)) {
        vcpu->head.next = vcpu->head.current; /* only the caller's mask has held that one off */
        weft_bands_call(vcpu, reconsider());
    }
    weft_port_unlock(key);
}

void weft_preempt_enable(void)
{
    struct weft_vcpu *vcpu = weft_vcpu_here();
    if (vcpu == NULL) {
        return;
    }
    weft_key_t key = weft_port_lock(NULL);
    uint32_t depth = weft_block_of(vcpu->head.current)->preempt_depth--;
    if (depth == 1 && vcpu->postponed) {
        weft_bands_call(vcpu, reconsider());
    }
    weft_port_unlock(key);
    weft_port_take_request();
    if (depth == 0) {
        weft_panic("preemption enabled more often than disabled");
    }
}

#else

void weft_preempt_disable(void)
{
}

void weft_preempt_enable(void)
{
}

#if WEFT_PORT_HAS_ISRS
void weft_waitq_pause(weft_key_t key)
{
    weft_port_pause(key);
}
#endif

#endif
