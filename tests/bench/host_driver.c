/* Prints each row as a median with its range. The runs of Weft and its peers take turns, each in a
 * process of its own, so that a change in the machine's speed touches all of them alike. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_RUNS 99
#define MOST_ENTRANTS 12
#define SECONDS_PER_RUN 120
#define MOST_MAPPED_STACKS 30000U
#define GUARD_INSTALL 102 /* MADV_GUARD_INSTALL */

const size_t bench_repeats = 500000;

static struct timespec began;
static double *figure; /* shared with the child */

void bench_begin(void)
{
    clock_gettime(CLOCK_MONOTONIC, &began);
}

double bench_end(size_t operations)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((double)(now.tv_sec - began.tv_sec) * 1e9 + (double)(now.tv_nsec - began.tv_nsec)) /
           (double)operations;
}

weft_options_t bench_options(int priority)
{
    return (weft_options_t){.stack_size = 65536, .priority = (int8_t)priority, .joinable = true};
}

/* Before Linux 6.13 each guard takes mappings, of which a process has few. */
bool bench_has_stacks(size_t count)
{
    return count <= MOST_MAPPED_STACKS || madvise(NULL, 0, GUARD_INSTALL) == 0;
}

static void *run_as_fiber(void *arg)
{
    const struct bench *bench = arg;
    *figure = bench->run(bench->size);
    return NULL;
}

static double run_once(const struct bench *bench)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_PER_RUN);
        if (bench->in_fiber) {
            bench_run_vcpus(run_as_fiber, (void *)bench);
        } else {
            *figure = bench->run(bench->size);
        }
        _exit(0);
    }
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        printf("%s of %s has failed\n", bench->row, bench->who);
        exit(1);
    }
    return *figure;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *figures, size_t count)
{
    qsort(figures, count, sizeof *figures, compare);
    return figures[count / 2];
}

static void run_row(const struct bench *const *entrants, size_t count, size_t runs)
{
    static double figures[MOST_ENTRANTS][MOST_RUNS];
    for (size_t run = 0; run < runs; run++) {
        for (size_t i = 0; i < count; i++) {
            figures[i][run] = run_once(entrants[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        double median = bench_median(figures[i], runs);
        if (median < 0) {
            continue;
        }
        const char *unit = entrants[i]->unit != NULL ? entrants[i]->unit : "ns";
        int decimals = median < 10 ? 2 : median < 1000;
        printf("%-28s %-14s %10.*f %-6s %10.*f %10.*f", i == 0 ? entrants[i]->row : "",
               entrants[i]->who, decimals, median, unit, decimals, figures[i][0], decimals,
               figures[i][runs - 1]);
        printf(i == 0 ? "\n" : " %8.2f\n", median / figures[0][runs / 2]);
    }
}

/* Collects the entries of the row of `first`. Returns 0 if an earlier entry has that row. */
static size_t gather(const struct bench *const *first, const struct bench **entrants)
{
    size_t count = 0;
    for (const struct bench *const *entry = __start_bench_list; entry != __stop_bench_list;
         entry++) {
        if (strcmp((*entry)->row, (*first)->row) != 0) {
            continue;
        }
        if (entry < first) {
            return 0;
        }
        BENCH_CHECK(count < MOST_ENTRANTS);
        entrants[count++] = *entry;
    }
    return count;
}

int main(int argc, char **argv)
{
    long runs = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    figure = mmap(NULL, sizeof *figure, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || runs < 1 || runs > MOST_RUNS || figure == MAP_FAILED) {
        printf("usage: %s runs 'prefixes of rows', with 1 to %d runs\n", argv[0], MOST_RUNS);
        return 2;
    }
    printf("%-28s %-14s %10s %-6s %10s %10s %8s\n", "row", "", "median", "", "least", "most",
           "/ weft");
    for (const struct bench *const *entry = __start_bench_list; entry != __stop_bench_list;
         entry++) {
        const struct bench *entrants[MOST_ENTRANTS];
        if (bench_selects(argv[2], (*entry)->row)) {
            run_row(entrants, gather(entry, entrants), (size_t)runs);
        }
    }
    return 0;
}
