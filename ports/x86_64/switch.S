/* The x86-64 System V context switch.
 *
 * It keeps the registers that a callee must keep, and with WEFT_LIBC_STATE what state.h describes.
 * There is no .note.gnu.property on purpose: this code keeps no shadow stack, and without the note
 * the linker does not mark the program as compatible with one. */
#include "layout.h"

    .macro save register
    pushq \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endm

    .macro restore register
    popq \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endm

    .macro save_all
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    .endm

    /* Both stacks hold the same frame, so the unwind rules stay true across the change. A ret is
     * predicted to go where the leaving fiber called from, which is in r10. So it serves only if the
     * arriving one called from there too, and then keeps the returns after it predicted as well. */
    .macro resume
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp
    cmpq (%rsp), %r10
    jne .Lelsewhere
    ret
.Lelsewhere:
    popq %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    jmp *%rcx
    .endm

    /* A name that nothing uses: it only makes the linker take compat/cxx_guard.c. */
    .globl weft_cxx_guard_acquire

    .text

/* int weft_x86_64_switch(from, to, vcpu, thread) */
    .globl weft_x86_64_switch
    .hidden weft_x86_64_switch
    .type weft_x86_64_switch, @function
    .p2align 6
weft_x86_64_switch:
    .cfi_startproc
#if WEFT_X86_64_KEEPS_STATE
    movq WEFT_THREAD_H_ERRNO(%rcx), %rax
    movq WEFT_THREAD_EXCEPTIONS(%rcx), %r8
    movl (%rax), %eax
    orl WEFT_THREAD_HAS_LOCALE(%rcx), %eax
    orl WEFT_EXCEPTIONS_UNCAUGHT(%r8), %eax
    orq WEFT_EXCEPTIONS_CAUGHT(%r8), %rax
    jnz weft_x86_64_switch_with_rare_state
#endif
    movq (%rsp), %r10
    save_all
#if WEFT_X86_64_KEEPS_STATE
    subq $WEFT_STATE_SIZE, %rsp
    .cfi_adjust_cfa_offset WEFT_STATE_SIZE
    stmxcsr WEFT_STATE_MXCSR(%rsp)
    fnstcw WEFT_STATE_X87(%rsp)
    movq WEFT_THREAD_ERRNO(%rcx), %rcx
    movl (%rcx), %eax
    movl %eax, WEFT_STATE_ERRNO(%rsp)
    movl WEFT_STATE_MXCSR(%rsp), %r8d
    movzwl WEFT_STATE_X87(%rsp), %r9d
#endif
    movq %rsp, WEFT_FIBER_SP(%rdi)
    /* Only now, so that an overflow in the pushes is laid to the fiber that made them. */
    movq %rsi, (%rdx)
    movq WEFT_FIBER_SP(%rsi), %rsp
#if WEFT_X86_64_KEEPS_STATE
    /* Loading the modes is slow, and they seldom differ. */
    xorl WEFT_STATE_MXCSR(%rsp), %r8d
    xorw WEFT_STATE_X87(%rsp), %r9w
    andl $~WEFT_FLOAT_FLAGS, %r8d
    orl %r9d, %r8d
    jnz .Lload_modes
    .cfi_remember_state
.Lmodes_loaded:
    movl WEFT_STATE_ERRNO(%rsp), %eax
    movl %eax, (%rcx)
    addq $WEFT_STATE_SIZE, %rsp
    .cfi_adjust_cfa_offset -WEFT_STATE_SIZE
#endif
    movl WEFT_FIBER_RESULT(%rsi), %eax
    resume
#if WEFT_X86_64_KEEPS_STATE
    .cfi_restore_state
    /* The flags stay with the thread. An x87 flag would trap once the new modes unmask it, so those
     * move to MXCSR, where none does and where fetestexcept finds them as well. */
.Lload_modes:
    fnstsw %ax
    fnclex
    fldcw WEFT_STATE_X87(%rsp)
    stmxcsr -4(%rsp)
    orl -4(%rsp), %eax
    andl $WEFT_FLOAT_FLAGS, %eax
    andl $~WEFT_FLOAT_FLAGS, WEFT_STATE_MXCSR(%rsp)
    orl %eax, WEFT_STATE_MXCSR(%rsp)
    ldmxcsr WEFT_STATE_MXCSR(%rsp)
    jmp .Lmodes_loaded
#endif
    .cfi_endproc
    .size weft_x86_64_switch, . - weft_x86_64_switch

/* The outermost frame of a fiber: r14() if that is not NULL, then weft_exit(r12(r13)). It is entered
 * one byte in, because an unwinder looks up the instruction before a return address. */
    .globl weft_x86_64_start
    .hidden weft_x86_64_start
    .type weft_x86_64_start, @function
    .p2align 4
weft_x86_64_start:
    .cfi_startproc
    .cfi_undefined %rip
    nop
    xorl %ebp, %ebp
    testq %r14, %r14
    jz 1f
    call *%r14
1:  movq %r13, %rdi
    call *%r12
    movq %rax, %rdi
    call weft_exit@PLT
    ud2
    .cfi_endproc
    .size weft_x86_64_start, . - weft_x86_64_start

    .section .note.GNU-stack, "", @progbits
