/* Programs for sanitizers and Valgrind to judge: correct ones, and others with a planted bug. The
 * argument picks one. checked.sh knows what each tool must say. */
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft.h>

#define MUST(condition) ((condition) ? (void)0 : abort())
#define OPAQUE __attribute__((noinline))
#define KINDS 4
#define ROUNDS 3000

WEFT_STACK(static_stack, 4096);
WEFT_STACK_POOL(static_pool, 2, 4096);
static weft_sem_t never;

/* Keeps the compiler from seeing what becomes of a pointer. */
static void *launder(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

/* The built-in pool, a static pool, a static stack, and one from malloc. */
static weft_options_t stack_of_kind(int kind)
{
    weft_options_t options = {.name = "subject", .joinable = true};
    options.pool = kind == 1 ? &static_pool : NULL;
    if (kind >= 2) {
        options.stack_size = sizeof static_stack;
        options.stack = kind == 2 ? static_stack : malloc(sizeof static_stack);
    }
    return options;
}

static void *call_in_fiber(weft_entry_t entry, void *arg, const weft_options_t *options)
{
    weft_fiber_t fiber;
    void *result = NULL;
    MUST(weft_spawn(&fiber, entry, arg, options) == 0 && weft_join(fiber, &result) == 0);
    return result;
}

/* Leaves frames behind, with their red zones. */
OPAQUE static void descend(int depth, jmp_buf *escape)
{
    char local[100];
    memset(launder(local), depth, sizeof local);
    weft_yield();
    if (depth > 0) {
        descend(depth - 1, escape);
    } else if (depth == 0 && escape != NULL) {
        longjmp(*escape, 1);
    } else if (depth == 0) {
        weft_exit(NULL);
    }
    launder(local);
}

static void *exit_from_the_depths(void *unused)
{
    jmp_buf escape;
    if (setjmp(escape) == 0) {
        descend(10, &escape);
    }
    descend(20, NULL);
    return unused;
}

static void *fill_the_stack(void *unused)
{
    char local[20000];
    memset(launder(local), 1, sizeof local);
    MUST(weft_sleep(1) == 0);
    return unused;
}

static void *reuse(void *unused)
{
    static char argument[9000];
    for (int kind = 0; kind < KINDS; kind++) {
        weft_options_t options = stack_of_kind(kind);
        for (size_t round = 0; round < 4; round++) {
            options.arg_size = round % 2 * sizeof argument;
            call_in_fiber(exit_from_the_depths, argument, &options);
            call_in_fiber(fill_the_stack, argument, &options);
        }
        if (options.stack != NULL) {
            memset(launder(options.stack), 0, options.stack_size);
        }
        free(kind == 3 ? options.stack : NULL);
    }
    MUST(weft_stack_pool_destroy(&static_pool) == 0);
    memset(launder(static_pool_stacks_), 0, sizeof static_pool_stacks_);
    return unused;
}

static void *hold_memory(void *unused)
{
    static weft_local_t key = WEFT_LOCAL_INIT(free);
    void *volatile held[] = {malloc(40)};
    launder((void *)held);
    MUST(weft_local_set(&key, malloc(41)) == 0);
    weft_sem_take(&never, WEFT_FOREVER);
    free(held[0]);
    return unused;
}

/* The leak check meets guards, and memory that only parked stacks point to. */
static void *exit_while_parked(void *unused)
{
    (void)unused;
    for (int kind = 0; kind < KINDS; kind++) {
        weft_options_t options = stack_of_kind(kind);
        MUST(weft_spawn(NULL, hold_memory, NULL, &options) == 0);
    }
    weft_yield();
    exit(0);
}

static void *overrun(void *unused)
{
    char local[24];
    weft_sleep(1);
    ((volatile char *)launder(local))[sizeof local] = 1;
    return unused;
}

static void *free_it(void *memory)
{
    free(memory);
    return NULL;
}

static void *use_after_free(void *unused)
{
    static char *volatile memory;
    memory = malloc(8);
    call_in_fiber(free_it, memory, &(weft_options_t){.joinable = true});
    *(volatile char *)memory = 1;
    return unused;
}

static void *return_a_local(void *unused)
{
    (void)unused;
    char local[64];
    return launder(local);
}

static void *use_after_exit(void *unused)
{
    *(volatile char *)call_in_fiber(return_a_local, NULL, &(weft_options_t){.joinable = true}) = 1;
    return unused;
}

static void *use_after_exit_from_pool(void *unused)
{
    weft_options_t options = stack_of_kind(1);
    *(volatile char *)call_in_fiber(return_a_local, NULL, &options) = 1;
    return unused;
}

static void *read_unwritten(void *unused)
{
    int local[8];
    if (*(volatile int *)launder(local) == 12345) {
        puts("what a coincidence");
    }
    return unused;
}

/* The stack's last fiber has written those bytes, which must not count. */
static void *uninitialised(void *unused)
{
    weft_options_t options = stack_of_kind(0);
    call_in_fiber(fill_the_stack, NULL, &options);
    return call_in_fiber(read_unwritten, unused, &options);
}

static void *leak(void *unused)
{
    for (int i = 0; i < 10; i++) {
        void *volatile held = malloc(77);
        weft_sleep(1);
        launder(held);
    }
    return unused;
}

static void *overflow_an_int(void *unused)
{
    volatile int number = INT_MAX;
    weft_sleep(1);
    number = number + 1;
    return unused;
}

#if WEFT_PORT_MANY_VCPUS

static weft_mutex_t mutex;
static weft_sem_t first_turn_over;
static weft_vcpu_t second_vcpu;
static long counter;
static int turn; /* relaxed, so that it orders nothing in the sanitizer's eyes */

static void *run_vcpu(void *entry)
{
    MUST(weft_run(*(weft_entry_t *)entry, NULL, NULL) == 0);
    return NULL;
}

static void beside(weft_entry_t there, weft_entry_t here)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, run_vcpu, (void *)&there) == 0);
    call_in_fiber(here, NULL, &(weft_options_t){.name = "here", .joinable = true});
    pthread_join(thread, NULL);
}

static void await_turn(int wanted)
{
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != wanted) {
        sched_yield();
    }
}

/* Each turn is long enough to earn the bias of the mutex's lock, which the next one revokes. */
static void count_in_turns(int first)
{
    for (int mine = first; mine < 4; mine += 2) {
        await_turn(mine);
        for (int i = 0; i < ROUNDS << mine; i++) {
            weft_mutex_lock(&mutex);
            counter++;
            weft_mutex_unlock(&mutex);
        }
        __atomic_store_n(&turn, mine + 1, __ATOMIC_RELAXED);
    }
}

static void *count_second(void *unused)
{
    second_vcpu = weft_vcpu_of(weft_self());
    count_in_turns(0);
    weft_sem_take(&first_turn_over, WEFT_FOREVER);
    return unused;
}

static void *count_and_migrate(void *unused)
{
    count_in_turns(1);
    weft_vcpu_t home = weft_vcpu_of(weft_self());
    for (int i = 0; i < 20; i++) {
        MUST(weft_migrate(weft_self(), second_vcpu) == 0 && weft_migrate(weft_self(), home) == 0);
    }
    weft_sem_give(&first_turn_over);
    return unused;
}

static void *share(void *unused)
{
    beside(count_second, count_and_migrate);
    MUST(counter == 15L * ROUNDS);
    return unused;
}

/* Both sides use the kernel, but share no object. */
static void count_unlocked(int mine)
{
    weft_sem_t own = WEFT_SEM_INIT(0);
    __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) < mine) {
        sched_yield();
    }
    *(volatile long *)&counter += 1;
    for (int i = 0; i < ROUNDS; i++) {
        weft_sem_give(&own);
        weft_yield();
    }
    __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED);
    await_turn(4);
}

static void *race_first(void *unused)
{
    count_unlocked(2);
    return unused;
}

static void *race_second(void *unused)
{
    count_unlocked(3);
    return unused;
}

static void *race(void *unused)
{
    beside(race_first, race_second);
    return unused;
}

#endif

static const struct {
    const char *name;
    weft_entry_t entry;
} programs[] = {
    {"reuse", reuse},
    {"exit_while_parked", exit_while_parked},
    {"overrun", overrun},
    {"use_after_free", use_after_free},
    {"use_after_exit", use_after_exit},
    {"use_after_exit_from_pool", use_after_exit_from_pool},
    {"uninitialised", uninitialised},
    {"leak", leak},
    {"overflow_an_int", overflow_an_int},
#if WEFT_PORT_MANY_VCPUS
    {"share", share},
    {"race", race},
#endif
};

int main(int argc, char **argv)
{
    void *volatile held[] = {malloc(42)};
    launder((void *)held);
    int status = 2;
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        if (argc == 2 && strcmp(argv[1], programs[i].name) == 0) {
            status = weft_run(programs[i].entry, NULL, NULL) != 0;
        }
    }
    free(held[0]);
    return status;
}
