/* Who waits for what. Apart from the table, so that it does not make spawn paint stacks. */
#include "snapshot.h"

static int print_wait(void *context, const weft_fiber_info_t *info)
{
    struct weft_text *text = context;
    if (info->state != WEFT_WAITING && info->state != WEFT_SUSPENDED) {
        return 0;
    }
    weft_text_quoted(text, info->name);
    if (info->state == WEFT_SUSPENDED) {
        weft_text_put(text, info->wait_count != 0 ? " is suspended, and" : " is suspended");
    }
    if (info->wait_count != 0) {
        weft_text_put(text, " waits for ");
        weft_wait_print(text, info, false);
    }
    weft_text_put(text, "\n");
    return weft_text_flush(text);
}

int weft_waits_print(weft_write_t write, void *context)
{
    struct weft_text text = {.write = write, .context = context};
    return write != NULL ? weft_snapshot_all(NULL, print_wait, &text) : -WEFT_EINVAL;
}
