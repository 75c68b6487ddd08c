/* Refuses callers that the lock does not keep out: another core, and an ISR above WEFT_BASEPRI.
 * Both may have cut into the kernel, so no result could be trusted. */
#include "firmware.h"

#define FIRST_IRQ 16U
#define SVCALL 11U

#if defined(WEFT_CORE_ID) || defined(WEFT_BASEPRI)

static void refuse(const char *cause)
{
    static bool panicking; /* the hook may call in too */
    if (!panicking) {
        panicking = true;
        weft_panic_in(NULL, cause);
    }
}

#endif

#ifdef WEFT_CORE_ID

uint32_t weft_cortex_m_owner;

/* If two cores come first at the same moment, one of them is refused at its next step. */
void weft_cortex_m_claim(void)
{
    if (weft_cortex_m_owner == 0) {
        weft_cortex_m_owner = weft_cortex_m_core();
    } else {
        refuse("call from a second core");
    }
}

#endif

#ifdef WEFT_BASEPRI

/* A fault handler is on its way to a panic already. */
void weft_cortex_m_check_priority(void)
{
    uint32_t exception = weft_cortex_m_ipsr();
    if (exception >= SVCALL && (exception >= FIRST_IRQ ? WEFT_NVIC_IPR(exception - FIRST_IRQ)
                                                       : WEFT_SHPR(exception)) < WEFT_BASEPRI) {
        refuse("call from an ISR above WEFT_BASEPRI");
    }
}

#endif
