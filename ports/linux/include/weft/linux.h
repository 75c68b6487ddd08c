/* Everything in <weft.h>, and what only Linux has. */
#ifndef WEFT_LINUX_H
#define WEFT_LINUX_H

#include <weft.h>
#include <weft/idle.h>
#include <weft/io.h>
#include <weft/offload.h>
#include <weft/posix.h>
#include <weft/scheduler.h>
#include <weft/signals.h>

#endif
