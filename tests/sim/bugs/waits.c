/* Wake-ups, timeouts, and checks that are stale by the time of the act. */
#include "bugs.h"

static weft_sem_t done;
static volatile bool is_ready;
static volatile bool is_waiting;

static void on_ready(void)
{
    is_ready = true;
    if (is_waiting) {
        weft_sem_give(&done);
    }
}

/* The device gets ready once in the run. */
BUG(lost_wake_up)
{
    once(3000, on_ready);
    weft_sleep(1000);
    is_waiting = fixed;
    if (!is_ready) {
        is_waiting = true;
        require(weft_sem_take(&done, weft_after(1000000)) == 0, "the wake-up was lost");
    }
}

static volatile unsigned queued;
static volatile bool is_sending;

static void on_sent(void)
{
    if (is_sending && queued != 0) {
        queued--;
    } else {
        is_sending = false;
    }
}

/* Each access is in a critical section, but the two are not in one. Only the last byte shows it. */
BUG(transmitter_stops_with_data_queued)
{
    every(400, on_sent, 64);
    for (int i = 0; i < 4; i++) {
        weft_sleep(530);
        weft_critical_t outer = enter_if_fixed();
        weft_critical_t earlier = weft_critical_enter();
        bool must_start = !is_sending;
        weft_critical_leave(earlier);
        earlier = weft_critical_enter();
        queued++;
        is_sending = is_sending || must_start;
        weft_critical_leave(earlier);
        leave_if_fixed(outer);
    }
    weft_sleep(5000);
    require(queued == 0, "a byte was never sent");
}

static volatile bool is_in_flight;

static void on_transfer_complete(void)
{
    if (is_in_flight) {
        is_in_flight = false;
        weft_sem_give(&done);
    }
}

/* One transfer in the run is slow. */
BUG(timeout_races_completion)
{
    weft_sim_irq_t irq = WEFT_SIM_IRQ_INIT(on_transfer_complete, 64);
    for (int i = 0; i < 8; i++) {
        is_in_flight = true;
        weft_sim_irq_start(&irq, weft_after(i == 5 ? 2600 : 300), 0);
        if (weft_sem_take(&done, weft_after(2000)) == 0) {
            require(!is_in_flight, "an old completion was taken for this one");
        } else {
            is_in_flight = false;
            if (fixed) {
                (void)weft_sem_try_take(&done);
            }
        }
    }
    weft_sim_irq_stop(&irq);
}

struct link {
    volatile unsigned sent;
};

static struct link *volatile connection;

static void on_unplugged(void)
{
    connection = NULL;
}

static void send_on(struct link *link)
{
    require(link != NULL, "a null pointer was used");
    link->sent++;
}

/* The cable is pulled once in the run. */
BUG(pointer_cleared_after_check)
{
    static struct link usb;
    connection = &usb;
    once(9300, on_unplugged);
    for (int i = 0; i < 10; i++) {
        weft_sleep(2000);
        struct link *checked = connection;
        if (checked != NULL) {
            send_on(fixed ? checked : connection);
        }
    }
}
