/* All that runs in the secure state: it gives the non-secure image the memory, the devices, the
 * interrupts and the faults, and starts it. It can call nothing, since all else is non-secure. */
#include "system_registers.h"

#define CODE 0x00200000U
#define END_OF_DEVICES 0x4FFFFFE0U

/* One controller for each of the three memories. A bit of its table makes a block non-secure. */
#define MPC(memory, offset) BOARD_WORD(0x58007000U + 0x1000U * (memory) + (offset))
#define MPC_LAST_WORD 0x10U
#define MPC_INDEX 0x18U
#define MPC_TABLE 0x1CU

#define NON_SECURE_TIMERS BOARD_WORD(0x50080070U)
#define NON_SECURE_UARTS BOARD_WORD(0x50080084U)
#define NON_SECURE_COUNTER BOARD_WORD(0x50080088U)

#define NVIC_ITNS BOARD_WORD(0xE000E380U)
#define AIRCR_BFHFNMINS 0x05FA2000U
#define NSACR BOARD_WORD(0xE000ED8CU)
#define NSACR_FPU (3U << 10U)
#define SAU_CTRL BOARD_WORD(0xE000EDD0U)
#define SAU_RBAR BOARD_WORD(0xE000EDDCU)
#define SAU_RLAR BOARD_WORD(0xE000EDE0U)
#define VTOR_NS BOARD_WORD(0xE002ED08U)

__attribute__((section(".secure.text"))) static void start_non_secure(void)
{
    for (uint32_t memory = 0; memory < 3; memory++) {
        uint32_t words = MPC(memory, MPC_LAST_WORD) + 1U;
        for (uint32_t word = 0; word < words; word++) {
            bool holds_this_code = memory == 0 && word == words / 4;
            MPC(memory, MPC_INDEX) = word;
            MPC(memory, MPC_TABLE) = holds_this_code ? 0 : UINT32_MAX;
        }
    }
    NON_SECURE_TIMERS = UINT16_MAX;
    NON_SECURE_UARTS = UINT16_MAX;
    NON_SECURE_COUNTER = UINT16_MAX;
    SAU_RBAR = 0; /* the chip's own attribution keeps the secure aliases in this range secure */
    SAU_RLAR = END_OF_DEVICES | 1U;
    SAU_CTRL = 1;
    NVIC_ITNS = UINT32_MAX;
    NSACR = NSACR_FPU;
    AIRCR = AIRCR_BFHFNMINS;
    VTOR_NS = CODE;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    __asm__ volatile("msr msp_ns, %0\n\tbxns %1"
                     :
                     : "r"(BOARD_WORD(CODE)), "r"(BOARD_WORD(CODE + 4U) & ~1U));
}

__attribute__((used, section(".secure.vectors"))) static const struct {
    uint32_t stack_top;
    board_handler_t reset;
} vectors = {0x30008000U, start_non_secure};
