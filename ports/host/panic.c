#include "port.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_to_stderr(const char *text)
{
    ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written; /* there is nowhere left to report a failure */
}

void weft_port_panic(const char *fiber, const char *cause)
{
    weft_report_panic(fiber, cause, write_to_stderr);
    abort();
}
