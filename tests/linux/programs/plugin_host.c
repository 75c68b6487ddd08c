/* Loads the plug-ins that plugin.sh builds. It has a copy of Weft of its own, and exports all it
 * can.
 */
#include "harness.h"
#include "plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALL "./small.so"
#define MUCH_TLS "./much_tls.so"

struct loaded {
    void *handle;
    const struct plugin *calls;
};

static struct loaded load(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (handle == NULL) {
        test_fail(path, 0, dlerror());
    }
    const struct plugin *calls = dlsym(handle, "plugin");
    CHECK(calls != NULL && calls != &plugin);
    return (struct loaded){handle, calls};
}

static bool is_loaded(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    return handle != NULL && dlclose(handle) == 0;
}

static void require_unloading(void)
{
    CHECK_OK(dlclose(load(SMALL).handle));
    if (is_loaded(SMALL)) {
        test_skip("this libc unloads nothing");
    }
}

TEST_PLAIN(plugin_runs_with_little_or_much_tls_of_its_own)
{
    const struct plugin *both[] = {load(SMALL).calls, load(MUCH_TLS).calls};
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(both[i]->run(both[i]->offload));
        CHECK_OK(both[i]->migrate());
    }
}

static struct loaded outer;
static struct loaded inner;

static int run_inner(void)
{
    return inner.calls->run(NULL);
}

static int run_outer(void)
{
    return outer.calls->run(run_inner);
}

/* A copy that shared the thread's vCPU with another would give -EBUSY. */
TEST_PLAIN(plugin_copies_of_weft_do_not_mix)
{
    outer = load(SMALL);
    inner = load(MUCH_TLS);
    CHECK_OK(plugin.run(run_outer));
}

static long pages_mapped(void)
{
    char text[64] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtol(text, NULL, 10);
}

/* Its links are those of its subdirectories, its parent's and its own. */
static long count_threads(void)
{
    struct stat status;
    CHECK_OK(stat("/proc/self/task", &status));
    return (long)status.st_nlink - 2;
}

static int lowest_free_descriptor(void)
{
    int fd = dup(STDOUT_FILENO);
    CHECK(fd >= 0 && close(fd) == 0);
    return fd;
}

static void count_signal(int number)
{
    test_mark(number == SIGUSR1 ? 'u' : '?');
}

TEST_PLAIN(plugin_leaves_nothing_behind)
{
    require_unloading();
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL));
    int descriptor = lowest_free_descriptor();
    long pages = 0;
    for (int round = 0; round < 60; round++) {
        pages = round == 40 ? pages_mapped() : pages; /* by then libc has its caches and arenas */
        struct loaded small = load(SMALL);
        CHECK_OK(small.calls->run(small.calls->catch_signal));
        CHECK_OK(dlclose(small.handle));
        CHECK(!is_loaded(SMALL));
        CHECK_OK(raise(SIGUSR1));
        CHECK_ORDER("u");
    }
    CHECK_EQ(lowest_free_descriptor(), descriptor);
    CHECK(pages_mapped() < pages + 100);
}

TEST_PLAIN(plugin_stays_until_its_offload_threads_have_ended)
{
    require_unloading();
    struct loaded small = load(SMALL);
    CHECK_OK(small.calls->run(small.calls->offload));
    CHECK_OK(dlclose(small.handle));
    while (is_loaded(SMALL) || count_threads() > 1) {
        usleep(50000);
    }
}

static struct sigaction covered;

static int cover_the_handler(void)
{
    return sigaction(SIGSEGV, &(struct sigaction){.sa_handler = count_signal}, &covered);
}

TEST_PLAIN(plugin_stays_while_another_handler_may_call_its_own)
{
    struct loaded small = load(SMALL);
    CHECK_OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = count_signal}, NULL));
    CHECK_OK(small.calls->run(cover_the_handler));
    CHECK_OK(dlclose(small.handle));
    CHECK_OK(sigaction(SIGSEGV, &covered, NULL));
    CHECK_OK(raise(SIGSEGV));
    CHECK_ORDER("?");
}
