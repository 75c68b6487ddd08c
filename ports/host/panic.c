#include "../../kernel/core/report.h"
#include "../../kernel/core/vcpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void write_to_stderr(const char *text)
{
    /* Not write, which weft-hooks may turn into a switch. A failure has nowhere to be reported. */
    WEFT_SYS(syscall(SYS_write, STDERR_FILENO, text, strlen(text)));
}

void weft_port_panic(const char *fiber, const char *cause)
{
    weft_report_panic(fiber, cause, write_to_stderr);
    abort();
}
