/* Runs ordinary code on stacks of every size, with a reset after each panic. Whatever writes below
 * its stack must be a panic that names the fiber, before the bystander runs. */
#include <bare_metal.h>
#include <stdio.h>
#include <string.h>
#include <weft.h>

#define STARTED 0x57A27EDU
#define UNTOUCHED 0x3C
#define STEP 8U
#define BYTES 2304U

static struct {
    uint32_t started, subject, size, panics, clean_runs, failures;
} progress __attribute__((section(".noinit")));

static struct {
    _Alignas(256) unsigned char below[BYTES];
    unsigned char stack[BYTES];
} memory;

WEFT_STACK(bystander_stack, 64);
static bool bystander_ran;

static __attribute__((noinline)) void fill_the_start(char *buffer)
{
    buffer[0] = 1;
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

static void use_part_of_a_buffer(void)
{
    char buffer[600];
    fill_the_start(buffer);
}

static void log_a_line(void)
{
    char line[400];
    snprintf(line, sizeof line, "%s=%u", "size", (unsigned)progress.size);
    fill_the_start(line);
}

static void log_a_float(void)
{
    char line[24];
    snprintf(line, sizeof line, "%.2f", progress.size / 7.0);
    fill_the_start(line);
}

/* The full newlib gives an unbuffered stream a buffer of 1 KB on the stack. */
static void print_unbuffered(void)
{
    fprintf(stderr, "%.*s", 0, "nothing");
}

static void parse_a_line(void)
{
    char word[8];
    char number[8];
    sscanf("size 42", "%7s %7[0-9]", word, number);
    fill_the_start(word);
}

static void (*const subjects[])(void) = {use_part_of_a_buffer, log_a_line, log_a_float,
                                         print_unbuffered, parse_a_line};

static void *stand_by(void *unused)
{
    bystander_ran = true;
    return unused;
}

static void *run_subject(void *unused)
{
    static const weft_options_t options = {.stack = bystander_stack,
                                           .stack_size = sizeof bystander_stack};
    progress.failures += weft_spawn(NULL, stand_by, NULL, &options) != 0;
    subjects[progress.subject]();
    weft_yield();
    return unused;
}

static void on_panic(const char *fiber, const char *cause)
{
    progress.panics++;
    progress.failures += bystander_ran || fiber == NULL || strcmp(fiber, "victim") != 0 ||
                         strstr(cause, "stack overflow") == NULL;
    board_reset();
}

static void try_size(void)
{
    memset(memory.below, UNTOUCHED, BYTES);
    memset(memory.stack, 0, BYTES);
    bystander_ran = false;
    weft_options_t options = {.name = "victim", .stack = memory.stack, .stack_size = progress.size};
    if (weft_run(run_subject, NULL, &options) != 0) {
        return; /* too small to start */
    }
    progress.clean_runs++;
    if (memory.below[0] != UNTOUCHED || memcmp(memory.below, memory.below + 1, BYTES - 1) != 0) {
        printf("FAIL silent: subject %u on %u bytes\n", (unsigned)progress.subject,
               (unsigned)progress.size);
        progress.failures++;
    }
}

int main(void)
{
    if (progress.started != STARTED) {
        memset(&progress, 0, sizeof progress);
        progress.started = STARTED;
    }
    weft_set_panic_hook(on_panic);
    for (; progress.subject < sizeof subjects / sizeof *subjects; progress.subject++) {
        while ((progress.size += STEP) <= BYTES) {
            try_size();
        }
        progress.size = 0;
    }
    bool failed = progress.failures != 0 || progress.panics == 0 || progress.clean_runs == 0;
    printf("%u passed, %u failed\n", (unsigned)(progress.panics + progress.clean_runs),
           (unsigned)(progress.failures != 0 ? progress.failures : failed));
    return failed;
}
