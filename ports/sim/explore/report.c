/* The report of a failure: its output, its preemptions, and the command that replays it. */
#include "../../../kernel/inspect/text.h"
#include "explore.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOWN_PREEMPTIONS 20U
#define TEXT_SIZE 1024

struct source {
    uintptr_t address; /* in memory, and then in the file */
    char file[PATH_MAX];
    char function[TEXT_SIZE];
    char line[TEXT_SIZE]; /* as path:number, or empty */
};

static int find_file(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct source *source = context;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            source->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            source->address -= object->dlpi_addr;
            const char *name = object->dlpi_name[0] != '\0' ? object->dlpi_name : "/proc/self/exe";
            return realpath(name, source->file) != NULL;
        }
    }
    return 0;
}

static bool read_line(FILE *stream, char *text)
{
    bool has_one = fgets(text, TEXT_SIZE, stream) != NULL;
    text[has_one ? strcspn(text, "\n") : 0] = '\0';
    return has_one;
}

/* addr2line lists inlined calls from the inside out. The first that is not Weft's is wanted. */
static void read_frames(FILE *stream, struct source *source)
{
    char function[TEXT_SIZE];
    char line[TEXT_SIZE];
    while (source->line[0] == '\0' && read_line(stream, function) && read_line(stream, line)) {
        if (function[0] != '?') {
            memcpy(source->function, function, TEXT_SIZE);
        }
        char *remark = strstr(line, " (discriminator");
        const char *number = strrchr(line, ':');
        if (remark != NULL) {
            *remark = '\0';
        }
        if (line[0] != '?' && number != NULL && number[1] > '0' && number[1] <= '9' &&
            strstr(line, "include/weft/") == NULL) {
            memcpy(source->line, line, TEXT_SIZE);
        }
    }
}

/* Valid until the next call. With no addr2line or no symbols, the function is an address. */
static const struct source *look_up(uintptr_t address)
{
    static struct source source;
    source = (struct source){.address = address};
    dl_iterate_phdr(find_file, &source);
    (void)snprintf(source.function, TEXT_SIZE, "0x%" PRIxPTR, source.address);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        weft_sim_give_up("pipe");
    }
    pid_t child = weft_sim_fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        close(STDERR_FILENO);
        execlp("addr2line", "addr2line", "-Cfie", source.file, source.function, (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    if (stream == NULL) {
        weft_sim_give_up("fdopen");
    }
    read_frames(stream, &source);
    (void)fclose(stream);
    waitpid(child, NULL, 0);
    return &source;
}

/* `pc` follows the call of a hook, which belongs to the line that is about to run. */
static void print_place(const char *label, const uint8_t *pc)
{
    const struct source *source = look_up((uintptr_t)pc - 1);
    const char *line = source->line[0] != '\0' ? source->line : "an unknown line";
    char directory[PATH_MAX];
    size_t length = getcwd(directory, sizeof directory) != NULL ? strlen(directory) : 0;
    if (length != 0 && strncmp(line, directory, length) == 0 && line[length] == '/') {
        line += length + 1;
    }
    printf("    %s %s, in %s\n", label, line, source->function);
}

static void print_context(weft_sim_handler_t handler, const char *fiber)
{
    if (handler == weft_sim_on_alarm) {
        printf("the kernel's alarm");
    } else if (handler != NULL) {
        printf("ISR %s", look_up((uintptr_t)handler)->function);
    } else if (fiber[0] != '\0') {
        struct weft_text text = {.write = weft_sim_write, .context = stdout};
        weft_text_put(&text, "fiber ");
        weft_text_quoted(&text, fiber);
        weft_text_flush(&text);
    } else {
        printf("code outside any fiber");
    }
}

static void print_preemption(const struct weft_sim_preemption *preemption)
{
    printf("  at %" PRIu64 " us ", preemption->time_ns / WEFT_NS_PER_US);
    print_context(preemption->handler, "");
    if (preemption->successor[0] != '\0') {
        printf(", and then ");
        print_context(NULL, preemption->successor);
        printf(",");
    }
    printf(" preempted ");
    print_context(preemption->victim_handler, preemption->victim);
    if (preemption->stalled_ns >= WEFT_NS_PER_US) {
        printf(" (stalled for %" PRIu64 " us)", preemption->stalled_ns / WEFT_NS_PER_US);
    }
    printf("\n");
    if (preemption->torn_pc != NULL) {
        print_place("between the halves of a 64-bit access at", preemption->torn_pc);
        return;
    }
    if (preemption->last_access != NULL && !preemption->in_kernel) {
        print_place("after ", preemption->last_access);
    }
    if (preemption->pc != NULL) {
        print_place(preemption->in_kernel ? "in a call to Weft after" : "before", preemption->pc);
    }
}

static void print_preemptions(const struct weft_sim_run *run, const struct weft_sim_plan *plan)
{
    size_t kept = run->count < WEFT_SIM_MOST_POINTS ? run->count : WEFT_SIM_MOST_POINTS;
    size_t listed = 0;
    for (size_t i = 0; i < kept; i++) {
        const struct weft_sim_preemption *preemption = &run->preemptions[i];
        bool is_listed = plan->exclusive ? !preemption->forced : preemption->stalled_ns != 0;
        if (is_listed && listed++ < SHOWN_PREEMPTIONS) {
            print_preemption(preemption);
        }
    }
    if (listed > SHOWN_PREEMPTIONS) {
        printf("  and %zu more\n", listed - SHOWN_PREEMPTIONS);
    }
    if (plan->exclusive && run->count > listed) {
        printf("%zu other interrupts came while code ran without a pause. The last on record:\n",
               run->count - listed);
        while (kept > 1 && !run->preemptions[kept - 1].forced) {
            kept--;
        }
        print_preemption(&run->preemptions[kept - 1]);
    }
}

static void print_output(const struct weft_sim_run *run)
{
    static char text[WEFT_SIM_SHOWN_BYTES];
    off_t end = lseek(run->output, 0, SEEK_END);
    off_t from = end > WEFT_SIM_SHOWN_BYTES ? end - WEFT_SIM_SHOWN_BYTES : 0;
    ssize_t size = pread(run->output, text, sizeof text, from);
    if (size > 0) {
        printf("%s", from != 0 ? "[...]" : "");
        (void)fwrite(text, 1, (size_t)size, stdout);
        printf("%s", text[size - 1] != '\n' ? "\n" : "");
    }
    printf("seed %" PRIu64 " failed: ", run->seed);
    if (run->status == WEFT_SIM_TIMED_OUT) {
        printf("still running after %" PRIu64 " s\n", weft_sim_run_seconds);
    } else if (WIFSIGNALED(run->status)) {
        printf("%s\n", strsignal(WTERMSIG(run->status)));
    } else {
        printf("exit status %d\n", WEXITSTATUS(run->status));
    }
}

static void print_shell_word(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./,+@-";
    const char *quote = word[0] != '\0' && word[strspn(word, plain)] == '\0' ? "" : "'";
    printf(" %s", quote);
    for (; *word != '\0'; word++) {
        (void)fputs(*word == '\'' ? "'\\''" : (const char[]){*word, '\0'}, stdout);
    }
    printf("%s", quote);
}

static void print_own_command(void)
{
    FILE *words = fopen("/proc/self/cmdline", "re");
    if (words == NULL) {
        weft_sim_give_up("/proc/self/cmdline");
    }
    char *word = NULL;
    size_t size = 0;
    while (getdelim(&word, &size, '\0', words) > 0) {
        print_shell_word(word);
    }
    free(word);
    (void)fclose(words);
}

static void print_replay(uint64_t seed, const struct weft_sim_plan *plan)
{
    static const char *const settings[] = {"WEFT_CPU_HZ", "WEFT_CPU_FPU", "WEFT_STALL_US"};
    printf("replay it with:\n  WEFT_SEED=%" PRIu64 " WEFT_PREEMPT=", seed);
    weft_sim_plan_print(plan);
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++) {
        if (getenv(settings[i]) != NULL) {
            printf(" %s=%s", settings[i], getenv(settings[i]));
        }
    }
    if (getenv("WEFT_REPLAY") != NULL) {
        printf(" %s", getenv("WEFT_REPLAY"));
    } else {
        print_own_command();
    }
    printf("\n");
}

void weft_sim_report(const struct weft_sim_run *failed)
{
    static struct weft_sim_plan plan;
    const struct weft_sim_run *cut = weft_sim_cut(failed, &plan);
    print_output(cut != NULL ? cut : failed);
    if (cut == NULL) {
        printf("it did not fail that way again, so it depends on more than the seed\n");
    } else if (plan.exclusive) {
        printf("cut from %zu preemption%s to %zu\n", failed->count, failed->count != 1 ? "s" : "",
               plan.count);
    } else {
        printf("not cut down; of its %zu preemptions, %zu followed a stall\n", cut->count,
               plan.count);
    }
    print_preemptions(cut != NULL ? cut : failed, &plan);
    print_replay(failed->seed, &plan);
}
