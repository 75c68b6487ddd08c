#include "../../kernel/core/report.h"
#include "../../kernel/core/vcpu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_to_stderr(const char *text)
{
    WEFT_SYS(write(STDERR_FILENO, text, strlen(text))); /* a failure has nowhere to be reported */
}

void weft_port_panic(const char *fiber, const char *cause)
{
    weft_report_panic(fiber, cause, write_to_stderr);
    abort();
}
