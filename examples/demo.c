/* A sensor node, the same source on every port. A timer interrupt feeds samples to a worker, a
 * periodic timer reports, and a supervisor notices when the worker stalls and shuts it all down. */
#include <board.h>
#include <inttypes.h>
#include <stdio.h>
#include <weft.h>

#define MS 1000U
#define SAMPLE_PERIOD (10 * MS)
#define REPORT_PERIOD (100 * MS)
#define PATIENCE (120 * MS)
#define SAMPLES_BEFORE_STALL 35U

WEFT_STACK(supervisor_stack, 2048);
WEFT_STACK(worker_stack, 2048);

static uint32_t sample_buffer[16];
static weft_chan_t samples = WEFT_CHAN_INIT(sample_buffer, sizeof(uint32_t), 16);
static weft_sem_t heartbeat = WEFT_SEM_INIT_MAX(0, 1);
static weft_sem_t bus_reply = WEFT_SEM_INIT(0); /* nobody gives this: the bus has hung */

static uint32_t sample_count;
static uint32_t sample_sum;

static void sensor_interrupt(void)
{
    static uint32_t conversions;
    uint32_t millivolts = 1200 + conversions++ * 7 % 50;
    weft_chan_send(&samples, &millivolts, WEFT_NO_WAIT); /* a full channel drops the sample */
}

static void *worker(void *unused)
{
    (void)unused;
    uint32_t millivolts;
    while (weft_chan_recv(&samples, &millivolts, WEFT_FOREVER) == 0) {
        sample_sum += millivolts;
        weft_sem_give(&heartbeat);
        if (++sample_count == SAMPLES_BEFORE_STALL) {
            puts("worker: waiting for the bus");
            if (weft_sem_take(&bus_reply, WEFT_FOREVER) == -ECANCELED) {
                break;
            }
        }
    }
    puts("worker: cancelled, cleaning up");
    return NULL;
}

static uint64_t report(void *unused)
{
    (void)unused;
    printf("report: %2" PRIu32 " samples, mean %" PRIu32 " mV\n", sample_count,
           sample_count != 0 ? sample_sum / sample_count : 0);
    return 0;
}

static void *supervisor(void *status)
{
    weft_options_t options = {.name = "worker",
                              .stack = worker_stack,
                              .stack_size = sizeof worker_stack,
                              .joinable = true};
    weft_fiber_t fiber;
    if (weft_spawn(&fiber, worker, NULL, &options) != 0) {
        return NULL;
    }
    weft_timer_t reporter = WEFT_TIMER_INIT(report, NULL);
    weft_timer_start(&reporter, REPORT_PERIOD, true);
    weft_sleep(SAMPLE_PERIOD / 2); /* so that no sample is due together with a report */
    board_timer_start(SAMPLE_PERIOD, sensor_interrupt);

    while (weft_sem_take(&heartbeat, weft_after(PATIENCE)) == 0) {
    }
    printf("supervisor: no heartbeat from %s for %u ms, shutting down\n", weft_fiber_name(fiber),
           PATIENCE / MS);

    board_timer_stop();
    weft_timer_stop(&reporter);
    weft_shutdown(fiber, true);
    *(int *)status = weft_join(fiber, NULL);
    return NULL;
}

int main(void)
{
    weft_options_t options = {.name = "supervisor",
                              .stack = supervisor_stack,
                              .stack_size = sizeof supervisor_stack,
                              .priority = 1};
    int status = 1;
    if (weft_run(supervisor, &status, &options) != 0 || status != 0) {
        puts("failed");
        return 1;
    }
    printf("done: %" PRIu32 " samples\n", sample_count);
    return 0;
}
