/* weft-bugs [NAME [fixed]]: plays one bug or its twin, or lists the names. */
#include "bugs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool fixed;
static struct bug *bugs;

void bug_register(struct bug *bug)
{
    bug->next = bugs;
    bugs = bug;
}

void require(bool holds, const char *otherwise)
{
    if (!holds) {
        puts(otherwise);
        exit(BUG_STATUS);
    }
}

static weft_sim_irq_t *new_line(weft_sim_handler_t handler, uint8_t priority, uint64_t first_us,
                                uint64_t period_us)
{
    static weft_sim_irq_t lines[4];
    static size_t used;
    weft_sim_irq_t *irq = &lines[used++];
    weft_sim_irq_init(irq, handler, priority);
    weft_sim_irq_start(irq, weft_after(first_us), period_us);
    return irq;
}

weft_sim_irq_t *every(uint64_t us, weft_sim_handler_t handler, uint8_t priority)
{
    return new_line(handler, priority, us, us);
}

weft_sim_irq_t *once(uint64_t us, weft_sim_handler_t handler)
{
    return new_line(handler, 64, us, 0);
}

weft_fiber_t start(const char *name, weft_entry_t entry, int priority)
{
    weft_fiber_t fiber;
    weft_options_t options = {.name = name, .priority = (int8_t)priority, .joinable = true};
    if (weft_spawn(&fiber, entry, NULL, &options) != 0) {
        abort();
    }
    return fiber;
}

weft_critical_t enter_if_fixed(void)
{
    return fixed ? weft_critical_enter() : 0;
}

void leave_if_fixed(weft_critical_t earlier)
{
    if (fixed) {
        weft_critical_leave(earlier);
    }
}

static void *play(void *bug)
{
    ((struct bug *)bug)->play();
    exit(0);
}

int main(int argc, char **argv)
{
    fixed = argc > 2;
    for (struct bug *bug = bugs; bug != NULL; bug = bug->next) {
        if (argc == 1) {
            puts(bug->name);
        } else if (strcmp(argv[1], bug->name) == 0) {
            return weft_run(play, bug, &(weft_options_t){.name = "main"}) != 0;
        }
    }
    return argc != 1;
}
