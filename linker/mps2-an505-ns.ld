MEMORY
{
    SECURE (rx) : ORIGIN = 0x10000000, LENGTH = 2M
    FLASH (rx) : ORIGIN = 0x00200000, LENGTH = 2M
    RAM (rw) : ORIGIN = 0x28000000, LENGTH = 4M
}
board_stack_size = 64K;

SECTIONS
{
    .secure : { KEEP(*(.secure.vectors)) } > SECURE
    .secure.text ORIGIN(SECURE) + 1M : { *(.secure.text) } > SECURE
}
