/* The part of a port's port_types.h that comes with this switch. */
#ifndef WEFT_X86_64_TYPES_H
#define WEFT_X86_64_TYPES_H

#if WEFT_LIBC_STATE
#define WEFT_PORT_VCPU_TYPE const struct weft_x86_64_thread *
#endif

#endif
