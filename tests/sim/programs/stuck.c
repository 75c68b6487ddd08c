/* Two fibers that wait for each other while a timer interrupt keeps the run alive. With an argument
 * they use semaphores, which have no owner, so only a time limit can tell. */
#include <board.h>
#include <weft.h>

static weft_mutex_t mutex;
static weft_sem_t never_given;

static void tick(void)
{
}

static void *worker(void *unused)
{
    weft_mutex_lock(&mutex);
    return unused;
}

static void *boss(void *by_semaphore)
{
    board_timer_start(1000, tick);
    weft_mutex_lock(&mutex);
    weft_fiber_t fiber;
    weft_spawn(&fiber, worker, NULL, &(weft_options_t){.name = "worker", .joinable = true});
    if (by_semaphore != NULL) {
        weft_sem_take(&never_given, WEFT_FOREVER);
    }
    weft_join(fiber, NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    return weft_run(boss, argc > 1 ? argv[1] : NULL, &(weft_options_t){.name = "boss"}) != 0;
}
