/* Every board's sections. Its memory map defines FLASH, RAM and board_stack_size. */
ENTRY(Reset_Handler)

SECTIONS
{
    .vectors : { KEEP(*(.vectors)) } > FLASH
    .text : { *(.text .text.* .rodata .rodata.*) } > FLASH
    .ARM.extab : { *(.ARM.extab*) } > FLASH
    .ARM.exidx : {
        __exidx_start = .;
        *(.ARM.exidx*)
        __exidx_end = .;
    } > FLASH
    .init_array : ALIGN(4) {
        __preinit_array_start = .;
        KEEP(*(.preinit_array))
        __preinit_array_end = .;
        __init_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*(.init_array))
        __init_array_end = .;
        __fini_array_start = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
        KEEP(*(.fini_array))
        __fini_array_end = .;
    } > FLASH

    /* Kept across a reset. */
    .noinit (NOLOAD) : { *(.noinit) } > RAM

    .data : ALIGN(8) {
        board_data_start = .;
        *(.data .data.*)
        board_data_end = .;
    } > RAM AT > FLASH
    board_data_image = LOADADDR(.data);

    .bss (NOLOAD) : {
        board_bss_start = .;
        *(SORT_BY_ALIGNMENT(.bss*) COMMON)
        board_bss_end = .;
    } > RAM

    board_heap_start = ALIGN(8);
    board_stack_top = ORIGIN(RAM) + LENGTH(RAM);
    board_heap_end = board_stack_top - board_stack_size;
    __StackLimit = board_heap_end; /* by its CMSIS name, where Weft puts a guard */
    ASSERT(board_heap_start <= board_heap_end, "no RAM is left for the main stack")
}
