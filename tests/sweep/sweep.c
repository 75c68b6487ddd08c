/* Moves the landing through each window, and prints a line of stacked PCs for each scenario and
 * handler. Its argument is "full"; "brief", for each scenario's first handler and those at
 * PendSV's priority; "+full"; or "+brief", for the `intrusions` alone. With
 * "-rehearse" behind that, it plays each of those scenarios once for the trace. */
#include "sweep.h"

#include <string.h>
#include <system_registers.h>

#define MIDDLE_PRIORITY 0x80U

#define SYS_OPEN 0x01U
#define SYS_WRITE 0x05U
#define OPEN_TO_WRITE 4U

/* A tick lasts tens of instructions. The first count outlasts any window, the second any play. */
#define TICKS_TO_LANDING 160U
#define TICKS_TO_WATCHDOG 100000U

/* More than any masked stretch: so many landings on one instruction mean the core is asleep. */
#define LANDINGS_IN_SLEEP 128U
#define LONGEST_HANDLER 1024U

bool sweep_preempts;

static const char *scenario_name = "calibration";
static const char *handler_name = "none";
static uint32_t delay;
static volatile uint32_t landing; /* the stacked PC, or 0 */
static bool calibrated;
static bool may_sleep;

/* In batches, through semihosting: the UART would cost more than the plays. */
static void print(const char *text)
{
    static char buffer[256];
    static uintptr_t length;
    static uintptr_t console;
    if (console == 0) {
        console = sweep_semihost(SYS_OPEN, (uintptr_t[]){(uintptr_t) ":tt", OPEN_TO_WRITE, 3});
    }
    for (; *text != '\0'; text++) {
        buffer[length++] = *text;
        if (*text == '\n' || length == sizeof buffer) {
            sweep_semihost(SYS_WRITE, (uintptr_t[]){console, (uintptr_t)buffer, length});
            length = 0;
        }
    }
}

static void print_address(uint32_t address)
{
    char digits[10] = {0};
    char *first = &digits[sizeof digits - 1];
    do {
        *--first = "0123456789abcdef"[address % 16U];
        address /= 16U;
    } while (address != 0);
    *--first = ' ';
    print(first);
}

static void print_names(void)
{
    print(scenario_name);
    print(" / ");
    print(handler_name);
    print(":");
}

void sweep_fail(const char *what)
{
    print("\nFAIL ");
    print_names();
    print(" ");
    print(what);
    print("; the interrupt landed at");
    print_address(landing);
    print("\n");
    board_exit(1);
}

static void on_panic(const char *fiber, const char *cause)
{
    (void)fiber;
    sweep_fail(cause);
}

static void load_timer(uint32_t ticks)
{
    SYST_RVR = ticks;
    SYST_CVR = 0;
}

static void stop_timer(void)
{
    SYST_CSR = 0;
    ICSR = ICSR_PENDSTCLR;
}

void sweep_open_window(void)
{
    load_timer(TICKS_TO_LANDING);
    sweep_start_timer(delay);
}

/* verify.py finds the end of the window by this function's address. */
__attribute__((noinline)) void sweep_close_window(void)
{
    weft_key_t key = weft_port_lock(NULL);
    if (landing == 0) {
        stop_timer();
    }
    weft_port_unlock(key);
}

void sweep_landed(uint32_t pc)
{
    EXPECT(landing == 0, "the core slept through its wake-up");
    landing = pc;
    stop_timer();
    if (may_sleep) {
        load_timer(TICKS_TO_WATCHDOG);
        sweep_start_timer(0);
    }
    if (calibrated) {
        play_handler();
    }
}

/* The least delay at which the interrupt lands before the window, with some to spare. */
static uint32_t calibrate(void)
{
    for (delay = 0; landing == 0; delay += 64U) {
        sweep_open_window();
        sweep_close_window();
    }
    stop_timer();
    return delay;
}

static void play_once(const struct scenario *scenario, const struct handler *handler)
{
    handler_name = handler->name;
    SHPR3 = handler->least_urgent ? SHPR3 | SHPR3_SYSTICK_LOWEST : SHPR3 & ~SHPR3_SYSTICK_LOWEST;
    landing = 0;
    may_sleep = scenario->idles;
    play(scenario, handler);
    stop_timer();
}

static void sweep(const struct scenario *scenario, const struct handler *handler, uint32_t longest)
{
    handler_name = handler->name;
    print(handler->least_urgent ? "low " : "high ");
    print_names();
    uint32_t previous = 0;
    unsigned repeats = 0;
    unsigned in_sleep =
        sweep_preempts && handler->least_urgent ? LONGEST_HANDLER : LANDINGS_IN_SLEEP;
    for (delay = longest; !scenario->idles || repeats < in_sleep; delay--) {
        play_once(scenario, handler);
        if (landing == 0) {
            break;
        }
        EXPECT(delay != 0, "the window is too long for the timer");
        print_address(landing);
        repeats = landing == previous ? repeats + 1 : 0;
        previous = landing;
    }
    print("\n");
}

static void rehearse(const struct scenario *scenario)
{
    print(scenario->name);
    print("\n");
    play_once(scenario, scenario->handlers[0]);
}

int main(void)
{
    stop_timer();
    NVIC_ICER = UINT32_MAX; /* the board's own clock */
    board_irq_prioritise(BOARD_SOFTWARE_IRQ, MIDDLE_PRIORITY);
    weft_set_panic_hook(on_panic);

    char argument[24];
    EXPECT(board_command_line(argument, sizeof argument), "the argument is too long");
    char *suffix = strstr(argument, "-rehearse");
    bool rehearsing = suffix != NULL;
    if (rehearsing) {
        *suffix = '\0';
    }
    sweep_preempts = argument[0] == '+';
    const char *mode = &argument[sweep_preempts];
    bool brief = strcmp(mode, "brief") == 0;
    EXPECT(brief || strcmp(mode, "full") == 0, "the argument is not full or brief");
    uint32_t longest = rehearsing ? 0 : calibrate();
    calibrated = true;

    for (size_t i = 0; i < scenario_count + intrusion_count; i++) {
        const struct scenario *scenario =
            i < scenario_count ? &scenarios[i] : &intrusions[i - scenario_count];
        scenario_name = scenario->name;
        bool needs_intruder = i >= scenario_count;
        if (sweep_preempts ? brief && !needs_intruder : needs_intruder) {
            continue;
        }
        if (rehearsing) {
            rehearse(scenario);
            continue;
        }
        for (size_t h = 0; h < MAX_HANDLERS && scenario->handlers[h] != NULL; h++) {
            if (!brief || h == 0 || scenario->handlers[h]->least_urgent) {
                sweep(scenario, scenario->handlers[h], longest);
            }
        }
    }
    return 0;
}
