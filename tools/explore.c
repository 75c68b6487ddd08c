/* weft-explore FIRST_SEED SEEDS SEED_SECONDS command...
 *
 * Runs the command once for each seed, up to the first run that fails or outlasts the limit. It
 * shows the end of that run's output, and the command that replays it: $WEFT_REPLAY if that is set.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHOWN_BYTES 8192
#define LOOKS_PER_SECOND 20
#define TIMED_OUT (-1)

static int output;
static sigset_t child_ended;

static _Noreturn void give_up(const char *what, int error)
{
    (void)fprintf(stderr, "explore: %s: %s\n", what, strerror(error));
    exit(2);
}

static uint64_t parse(const char *name, const char *text, uint64_t least)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || errno != 0 || number < least) {
        (void)fprintf(stderr, "explore: %s must be a whole number from %" PRIu64 "\n", name, least);
        exit(2);
    }
    return number;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static pid_t start(char **command, uint64_t seed)
{
    /* Not setenv, which keeps every value for good. */
    static char variable[32];
    (void)snprintf(variable, sizeof variable, "WEFT_SEED=%" PRIu64, seed);
    if (putenv(variable) != 0 || ftruncate(output, 0) != 0 || lseek(output, 0, SEEK_SET) != 0) {
        give_up("cannot prepare a run", errno);
    }
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = posix_spawnp(&child, command[0], &files, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
        give_up(command[0], error);
    }
    return child;
}

/* The offset from which the output is shown. */
static off_t shown_from(void)
{
    struct stat file;
    return fstat(output, &file) == 0 && file.st_size > SHOWN_BYTES ? file.st_size - SHOWN_BYTES : 0;
}

/* Returns the wait status, or TIMED_OUT. */
static int finish(pid_t child, uint64_t seconds)
{
    double limit = seconds_now() + (double)seconds;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (seconds_now() > limit) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
            return TIMED_OUT;
        }
        struct timespec interval = {.tv_nsec = 1000000000 / LOOKS_PER_SECOND};
        if (sigtimedwait(&child_ended, NULL, &interval) < 0) {
            /* A program that prints without end must not fill the memory. */
            fallocate(output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, shown_from());
        }
    }
    return status;
}

static void report(uint64_t seed, int status, char **command)
{
    static char text[SHOWN_BYTES];
    off_t from = shown_from();
    ssize_t size = pread(output, text, sizeof text, from);
    if (size > 0) {
        printf("%s", from != 0 ? "[...]" : "");
        (void)fwrite(text, 1, (size_t)size, stdout);
        printf("%s", text[size - 1] != '\n' ? "\n" : "");
    }
    printf("seed %" PRIu64 " failed: ", seed);
    if (status == TIMED_OUT) {
        printf("still running after SEED_SECONDS\n");
    } else if (WIFSIGNALED(status)) {
        printf("%s\n", strsignal(WTERMSIG(status)));
    } else {
        printf("exit status %d\n", WEXITSTATUS(status));
    }
    const char *replay = getenv("WEFT_REPLAY");
    printf("replay it with:\n  WEFT_SEED=%" PRIu64 " %s\n", seed,
           replay != NULL ? replay : command[0]);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        (void)fputs("usage: weft-explore FIRST_SEED SEEDS SEED_SECONDS command...\n", stderr);
        return 2;
    }
    uint64_t first = parse("FIRST_SEED", argv[1], 0);
    uint64_t count = parse("SEEDS", argv[2], 1);
    uint64_t seconds = parse("SEED_SECONDS", argv[3], 1);
    if (count - 1 > UINT64_MAX - first) {
        give_up("the last seed", ERANGE);
    }
    output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0) {
        give_up("memfd_create", errno);
    }
    (void)signal(SIGCHLD, SIG_DFL);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);

    /* A terminal gets one line that changes; a log gets a new one now and then. */
    bool terminal = isatty(STDOUT_FILENO) != 0;
    double next_progress = 0;
    uint64_t passed = 0;
    int status = 0;
    for (; passed < count; passed++) {
        if (seconds_now() >= next_progress) {
            next_progress = seconds_now() + (terminal ? 0.1 : 5);
            printf("%sseed %" PRIu64 " (%" PRIu64 " of %" PRIu64 ")%s", terminal ? "\r" : "",
                   first + passed, passed + 1, count, terminal ? "" : "\n");
            (void)fflush(stdout);
        }
        status = finish(start(argv + 4, first + passed), seconds);
        if (status != 0) {
            break;
        }
    }
    printf("%s", terminal ? "\r\033[K" : "");
    if (status != 0) {
        report(first + passed, status, argv + 4);
    }
    printf("%" PRIu64 " passed, %d failed\n", passed, status != 0);
    return status != 0;
}
