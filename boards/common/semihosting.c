/* The exit status and the command line, through Arm semihosting. It needs QEMU or a debugger. */
#include "bare_metal.h"

#define SYS_CLOCK 0x10U
#define SYS_GET_CMDLINE 0x15U
#define SYS_EXIT_EXTENDED 0x20U
#define APPLICATION_EXIT 0x20026U

static uint32_t semihost(uint32_t operation, uintptr_t *block)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

void board_exit(int status)
{
    for (;;) {
        semihost(SYS_EXIT_EXTENDED, (uintptr_t[]){APPLICATION_EXIT, (uintptr_t)status});
    }
}

uint32_t board_host_centiseconds(void)
{
    return semihost(SYS_CLOCK, NULL);
}

bool board_command_line(char *buffer, size_t size)
{
    return semihost(SYS_GET_CMDLINE, (uintptr_t[]){(uintptr_t)buffer, size}) == 0;
}
