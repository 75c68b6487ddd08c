/* Link-time optimisation must not keep a variable in a register across a switch. Built with -flto
 * -fno-inline and no WEFT_SWITCH_BY_CALL, this calls a function that is nothing but the trigger. */
#include <weft.h>

WEFT_STACK(first_stack, 128);
WEFT_STACK(second_stack, 128);

static weft_sem_t turn;
static int shared;
static int seen;

static void *second(void *unused)
{
    shared *= 3;
    weft_yield();
    shared *= 5;
    weft_sem_give(&turn);
    return unused;
}

static void *first(void *unused)
{
    weft_options_t options = {.stack = second_stack, .stack_size = sizeof second_stack};
    weft_spawn(NULL, second, NULL, &options);
    shared = 1;
    weft_yield();
    seen = shared;
    shared = 2;
    weft_sem_take(&turn, WEFT_FOREVER);
    seen += shared;
    return unused;
}

int main(void)
{
    weft_options_t options = {.stack = first_stack, .stack_size = sizeof first_stack};
    return weft_run(first, NULL, &options) != 0 || seen != 13;
}
