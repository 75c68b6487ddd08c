/* The text of a panic. */
#include "../../kernel/core/report.h"
#include "harness.h"

#include <string.h>

static char report[64];

static void append(const char *text)
{
    size_t used = strlen(report);
    CHECK(used + strlen(text) < sizeof report);
    memcpy(report + used, text, strlen(text) + 1);
}

TEST(report_of_a_panic_keeps_a_name_as_text)
{
    weft_report_panic("a \"\n\x1b\x7f\xc2\x9b~", "why", append);
    CHECK(strcmp(report, "weft: panic in fiber \"a ??????~\": why\n") == 0);
}
