/* The subject of stepping.py: each wait must let the other fiber run, however it is stepped. */
#include <weft.h>

WEFT_STACK_POOL(stacks, 2, 256);

static weft_sem_t asked;
static weft_sem_t answered;
static volatile unsigned turns;
static volatile unsigned rounds_done;
static volatile unsigned wrong;

static void *answer(void *unused)
{
    for (;;) {
        turns++;
        wrong += weft_sem_take(&asked, WEFT_FOREVER) != 0;
        turns++;
        weft_sem_give(&answered);
        weft_yield();
    }
    return unused;
}

static __attribute__((noinline)) void play_round(void)
{
    unsigned before = turns;
    weft_yield();
    wrong += turns != before + 1;
    weft_sem_give(&asked);
    wrong += weft_sem_take(&answered, WEFT_FOREVER) != 0;
    wrong += turns != before + 2;
    rounds_done++;
}

static void *ask(void *unused)
{
    wrong += weft_spawn(NULL, answer, NULL, &(weft_options_t){.pool = &stacks}) != 0;
    for (;;) {
        play_round();
    }
    return unused;
}

int main(void)
{
    return weft_run(ask, NULL, &(weft_options_t){.pool = &stacks});
}
