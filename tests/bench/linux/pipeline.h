/* The pipeline rows, for any library. Before including this, an entrant defines:
 *
 *     void run_tasks(const struct bench_task *tasks, size_t count);   starts and joins them
 *     void *open_channel(void);                                       of CHAN_CAPACITY parcels
 *     send_item(channel, item) and receive_item(channel, item)        not to be inlined */
#ifndef PIPELINE_H
#define PIPELINE_H

#include "host.h"

struct stage {
    void *in;
    void *out;
    uint32_t messages;
};

/* The first word numbers the message, and the last counts the stages that it has passed. */
static void *run_stage(void *arg)
{
    const struct stage stage = *(struct stage *)arg;
    struct parcel parcel = {{0}};
    for (uint32_t number = 0; number < stage.messages; number++) {
        if (stage.in != NULL) {
            receive_item(stage.in, &parcel);
            parcel.words[PIPELINE_WORDS - 1]++;
        } else {
            parcel.words[0] = number;
        }
        if (stage.out != NULL) {
            send_item(stage.out, &parcel);
        } else {
            BENCH_CHECK(parcel.words[0] == number &&
                        parcel.words[PIPELINE_WORDS - 1] == STAGES - 1);
        }
    }
    return NULL;
}

static double pipeline(size_t vcpus)
{
    struct stage stages[STAGES];
    struct bench_task tasks[STAGES];
    for (size_t i = 0; i < STAGES; i++) {
        stages[i].in = i > 0 ? stages[i - 1].out : NULL;
        stages[i].out = i + 1 < STAGES ? open_channel() : NULL;
        stages[i].messages = PIPELINE_MESSAGES(vcpus);
        tasks[i].entry = run_stage;
        tasks[i].arg = &stages[i];
        tasks[i].vcpu = i % vcpus;
    }
    bench_begin();
    run_tasks(tasks, STAGES);
    return bench_end(PIPELINE_MESSAGES(vcpus));
}

#endif
