/* Parks fibers in known places for gdb_test.py, and calls checkpoint. With an argument, it crashes
 * there. */
#include <board.h>
#include <weft.h>

#define PREEMPTIONS 12
#define FRAME __attribute__((noinline))

WEFT_STACK_POOL(stacks, 7, 384);

static weft_sem_t gate;
static weft_mutex_t guard;
static weft_events_t flags;
static volatile int sink;
static bool crashes;

static FRAME void checkpoint(void)
{
    sink++;
    if (crashes) {
        __builtin_trap();
    }
}

static FRAME void in_interrupt(void)
{
    sink--;
}

/* Each frame keeps `depth` in a register that the switch or a callee has saved. */
static FRAME int descend(int depth)
{
    int result = depth == 0 ? weft_sem_take(&gate, WEFT_FOREVER) : descend(depth - 1);
    sink = depth;
    return result;
}

static void *hold(void *unused)
{
    volatile int secret = 4711;
    weft_mutex_lock(&guard);
    descend(secret - 4709);
    weft_mutex_unlock(&guard);
    return unused;
}

static void *contend(void *unused)
{
    weft_mutex_lock(&guard);
    weft_mutex_unlock(&guard);
    return unused;
}

/* With an FPU, its saved context is the long kind. */
static void *calculate(void *unused)
{
    volatile float factor = 1.5F;
    float product = factor * factor;
    weft_sem_take(&gate, weft_at(123456789012345));
    sink = (int)(product * factor);
    return unused;
}

static void *choose(void *unused)
{
    weft_case_t cases[] = {weft_case_events(&flags, 1, 0, NULL), weft_case_take(&gate)};
    sink = weft_select(cases, 2, WEFT_FOREVER);
    return unused;
}

static void *take_turns(void *unused)
{
    weft_yield();
    sink++;
    return unused;
}

static weft_fiber_t spawn(const char *name, weft_entry_t entry)
{
    weft_fiber_t fiber;
    if (weft_spawn(&fiber, entry, NULL, &(weft_options_t){.name = name, .pool = &stacks}) != 0) {
        weft_panic("cannot spawn");
    }
    return fiber;
}

static FRAME void urgent_checkpoint(void)
{
    sink += 2;
}

static FRAME unsigned mix(unsigned value)
{
    return value * 7 + (unsigned)weft_fiber_state(weft_self());
}

static FRAME void crunch(weft_fiber_t urgent)
{
    while (weft_fiber_state(urgent) != -WEFT_ESRCH) {
        sink = (int)(mix((unsigned)sink) / 2);
    }
}

/* Each delay differs, so that it preempts at another instruction. */
static void *preempt(void *unused)
{
    for (int round = 0; round < PREEMPTIONS; round++) {
        weft_sleep(20);
        urgent_checkpoint();
        for (volatile int delay = 0; delay < round; delay++) {
        }
    }
    return unused;
}

static void be_preempted(void)
{
    weft_options_t options = {
        .name = "urgent", .pool = &stacks, .priority = WEFT_PRIORITY_URGENT(2)};
    weft_fiber_t urgent;
    if (WEFT_PORT_HAS_ISRS && weft_spawn(&urgent, preempt, NULL, &options) == 0) {
        weft_fiber_t idler = spawn("idler", take_turns);
        weft_set_priority(idler, WEFT_PRIORITY_BACKGROUND(1));
        weft_suspend(idler);
        crunch(urgent);
        weft_resume(idler);
    }
}

static void *direct(void *unused)
{
    spawn("holder", hold);
    spawn("two words", contend);
    spawn("floats", calculate);
    spawn("<a&\"b\\\n\x1b[2J\xc3\xa9\xff", choose);
    spawn("yielder", take_turns);
    weft_yield();
    weft_set_priority(spawn(NULL, contend), -3);
    checkpoint();
    board_interrupt(in_interrupt);
    weft_sem_give_many(&gate, 3);
    weft_sleep(1000);
    be_preempted();
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    crashes = argc > 1;
    return weft_run(direct, NULL, &(weft_options_t){.name = "director", .pool = &stacks}) != 0;
}
