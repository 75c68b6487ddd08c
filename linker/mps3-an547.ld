MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
    RAM (rw) : ORIGIN = 0x31000000, LENGTH = 4M
}
board_stack_size = 64K;
