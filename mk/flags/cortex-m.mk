# common.mk explains the names.

weft_dirs += ports/cortex-m
weft_library_flags += -ffunction-sections -fdata-sections

weft_options += WEFT_CMSIS=0 # Add CMSIS-RTOS2, and the priorities that it needs
weft_include_flags_if_WEFT_CMSIS += compat/cmsis/include

# A frame whose variables are all written cannot jump the guard. GCC has the flag since version 12.
weft_options += WEFT_STACK_PROBES=1 # With checks, fill the program's local variables
weft_program_flags_if_WEFT_CHECKS_if_WEFT_STACK_PROBES += -ftrivial-auto-var-init=pattern

# For ports/cortex-m/newlib/wrappers.c. It names much of newlib, so the linker must drop what is
# unused, also after link-time optimisation.
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--undefined=weft_newlib_wrappers
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--gc-sections -ffunction-sections -fdata-sections
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=vfprintf,--wrap=_vfprintf_r,--wrap=vfiprintf,--wrap=_vfiprintf_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=vfwprintf,--wrap=_vfwprintf_r,--wrap=vfwscanf,--wrap=_vfwscanf_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=vfscanf,--wrap=_vfscanf_r,--wrap=vfiscanf,--wrap=_vfiscanf_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=putc,--wrap=_putc_r,--wrap=puts,--wrap=fputs,--wrap=fwrite
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=getc,--wrap=_getc_r,--wrap=fgetc,--wrap=ungetc,--wrap=gets
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=fgets,--wrap=__getdelim,--wrap=fread,--wrap=perror
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=fputwc,--wrap=fputws,--wrap=fgetwc,--wrap=ungetwc,--wrap=fgetws
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=fseeko,--wrap=_fseeko_r,--wrap=ftello,--wrap=_ftello_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=setvbuf,--wrap=freopen,--wrap=fclose,--wrap=_fclose_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=fflush,--wrap=_fflush_r,--wrap=__sinit,--wrap=__sfp
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=strtod,--wrap=strtof,--wrap=strtod_l,--wrap=strtof_l
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=_strtod_r,--wrap=_strtod_l,--wrap=_dtoa_r,--wrap=_ldtoa_r
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=ecvtbuf,--wrap=fcvtbuf,--wrap=l64a,--wrap=strsignal
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=mbrtowc,--wrap=mbrlen
weft_link_flags_if_WEFT_LIBC_STATE += -Wl,--wrap=_svfprintf_r,--wrap=_localeconv_r,--wrap=_printf_i,--wrap=__ssvfscanf_r
