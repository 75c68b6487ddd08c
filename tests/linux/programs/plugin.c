/* A plug-in with Weft in it. plugin.sh also links it into the program that loads it. */
#include "plugin.h"

#include <signal.h>
#include <weft/linux.h>

#ifndef OWN_TLS_BYTES
#define OWN_TLS_BYTES 16
#endif

static _Thread_local volatile char own_tls[OWN_TLS_BYTES];

struct job {
    int (*inside)(void);
    int failures;
};

static void *same(void *arg)
{
    return arg;
}

static void *work(void *arg)
{
    struct job *job = arg;
    weft_fiber_t self = weft_self();
    weft_fiber_t child;
    void *result = NULL;
    own_tls[OWN_TLS_BYTES - 1] = 1;
    job->failures += weft_spawn(&child, same, job, &(weft_options_t){.joinable = true}) != 0;
    job->failures += job->inside != NULL && job->inside() != 0;
    job->failures += weft_sleep(1000) != 0;
    job->failures += weft_join(child, &result) != 0 || result != job;
    job->failures += weft_self().id_ != self.id_;
    return NULL;
}

static int run(int (*inside)(void))
{
    struct job job = {inside, 0};
    return weft_run(work, &job, NULL) != 0 || job.failures != 0;
}

static int offload(void)
{
    return weft_offload(same, NULL, NULL, WEFT_FOREVER);
}

static int catch_signal(void)
{
    return weft_signal_catch(SIGUSR1);
}

static void *migrate_to_and_fro(void *failures)
{
    weft_scheduler_t *scheduler = weft_scheduler_self();
    for (int vcpu = 1; vcpu <= 100; vcpu++) {
        *(int *)failures += weft_scheduler_adopt(scheduler, weft_self(), vcpu % 2) != 0 ||
                            weft_scheduler_vcpu_index() != vcpu % 2;
    }
    return NULL;
}

static int migrate(void)
{
    int failures = 0;
    weft_scheduler_t *scheduler;
    if (weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 2}) != 0) {
        return 1;
    }
    int error = weft_scheduler_submit(scheduler, migrate_to_and_fro, &failures, 0);
    weft_scheduler_destroy(scheduler);
    return error != 0 || failures != 0;
}

const struct plugin plugin = {run, offload, catch_signal, migrate};
