#include <board.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_SECOND 1000000000

static struct {
    pthread_t thread;
    board_handler_t handler;
    uint32_t period_us;
    bool started;
    bool stopped;
} timer;

static _Thread_local bool in_timer;

static void *tick(void *unused)
{
    (void)unused;
    in_timer = true;
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (;;) {
        int64_t ns = next.tv_nsec + (int64_t)timer.period_us * 1000;
        next = (struct timespec){next.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL) != 0) {
        }
        if (__atomic_load_n(&timer.stopped, __ATOMIC_RELAXED)) {
            return NULL;
        }
        timer.handler();
    }
}

void board_timer_start(uint32_t period_us, board_handler_t handler)
{
    board_timer_stop();
    timer.handler = handler;
    timer.period_us = period_us;
    timer.stopped = false;
    timer.started = true;
    if (pthread_create(&timer.thread, NULL, tick, NULL) != 0) {
        abort();
    }
}

void board_timer_stop(void)
{
    __atomic_store_n(&timer.stopped, true, __ATOMIC_RELAXED);
    if (!in_timer && timer.started) {
        pthread_join(timer.thread, NULL);
        timer.started = false;
    }
}

static void *call(void *handler)
{
    (*(board_handler_t *)handler)();
    return NULL;
}

void board_interrupt(board_handler_t handler)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, call, &handler) != 0) {
        abort();
    }
    pthread_join(thread, NULL);
}
