/* Opening and closing the vCPU of a thread. */
#include "../../kernel/core/sleep_queue.h"
#include "../host/unload.h"
#include "system.h"

#include <pthread.h>
#include <stdlib.h>
#include <weft/panic.h>

#define IDS_AT_A_TIME 65536U

struct weft_linux_vcpu weft_linux_no_vcpu;
struct weft_linux_vcpu *weft_linux_vcpus;

/* Read by the assembly of weft_this_thread. */
__attribute__((used)) _Thread_local struct weft_thread *weft_thread_tls =
    &weft_linux_no_vcpu.thread;

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static struct weft_linux_vcpu *free_records;
static unsigned open_count;

/* Its destructor sees the end of each thread that has spawned outside weft_run. */
static pthread_key_t exit_key;
static bool has_exit_key;

static _Thread_local bool in_idle_hook;

void weft_stack_pool_set_default(weft_stack_pool_t *pool)
{
    (void)pool;
}

/* As a plain thread, so that whatever the hook wakes comes as a post, with a kick. */
void weft_linux_call_idle_hook(struct weft_linux_vcpu *self)
{
    in_idle_hook = true;
    weft_thread_tls = &weft_linux_no_vcpu.thread;
    self->idle_hook(self->epoll_fd, self->idle_hook_arg);
    weft_thread_tls = &self->thread;
    in_idle_hook = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the compiler cannot see who reads it */
}

void weft_linux_reserve_ids(struct weft_linux_vcpu *vcpu)
{
    /* Far from any number or address that a dead stack is likely to hold. */
    static uintptr_t next_id = (uintptr_t)0x5eedU << 48U;
    /* Relaxed: only uniqueness matters. */
    vcpu->next_id = __atomic_fetch_add(&next_id, IDS_AT_A_TIME, __ATOMIC_RELAXED);
    vcpu->end_id = vcpu->next_id + IDS_AT_A_TIME;
}

/* Under the records' lock. Makes sure that there is a free record. */
static int stock_record(void)
{
    if (free_records != NULL) {
        return 0;
    }
    struct weft_linux_vcpu *record = weft_system_allocate_lines(sizeof *record);
    if (record == NULL) {
        return -ENOMEM;
    }
    record->epoll_fd = record->kick_fd = record->timer_fd = record->poll_fd = -1;
    record->next = weft_linux_vcpus;
    record->tag = record->next != NULL ? (uint16_t)(record->next->tag % UINT16_MAX + 1) : 1;
    WEFT_PUBLISH(weft_linux_vcpus, record);
    free_records = record;
    return 0;
}

/* Under the records' lock. Gives the calling thread a record, unless it has one. */
static int take_record(void)
{
    if (!weft_port_has_vcpu()) {
        int error = stock_record();
        if (error != 0) {
            return error;
        }
        struct weft_linux_vcpu *record = free_records;
        free_records = record->next_free;
        __atomic_store_n(&record->thread_id, weft_system_thread_id(), __ATOMIC_RELAXED);
        if (weft_port_is_masked()) {
            weft_vcpu_notify(&record->core, WEFT_ATTENTION_CRITICAL);
        }
        weft_thread_tls = &record->thread;
        __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the compiler cannot see who reads it */
    }
    weft_x86_64_adopt_thread(weft_port_vcpu());
    return 0;
}

/* Under the records' lock. A record that has fibers stays, for the thread's next weft_run. */
static void give_back_record(void)
{
    struct weft_linux_vcpu *record = weft_linux_self();
    if (weft_port_has_vcpu() && record->core.live == 0) {
        weft_lock_yield_pass(record);
        weft_thread_tls = &weft_linux_no_vcpu.thread;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        record->next_free = free_records;
        free_records = record;
    }
}

static void end_reservation(void *unused)
{
    (void)unused;
    if (!weft_port_has_vcpu() || weft_vcpu_here() != NULL) {
        return;
    }
    if (weft_port_vcpu()->live != 0) {
        weft_panic("a thread has ended with fibers that wait for its weft_run");
    }
    weft_stacks_flush(weft_linux_self()->stacks);
    pthread_mutex_lock(&records_lock);
    give_back_record();
    pthread_mutex_unlock(&records_lock);
}

/* Weft's own threads, such as those of weft_offload, would never run the fibers, nor would
 * an idle hook. */
int weft_linux_reserve_vcpu(void)
{
    if (weft_system_is_own_thread() || in_idle_hook) {
        return -EPERM;
    }
    struct weft_sys call = weft_sys_begin();
    pthread_mutex_lock(&records_lock);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, end_reservation) == 0;
    bool is_watched = has_exit_key && pthread_setspecific(exit_key, &exit_key) == 0;
    int error = is_watched ? take_record() : -ENOMEM;
    pthread_mutex_unlock(&records_lock);
    weft_sys_end(call);
    return error;
}

/* Under the records' lock. */
static int open_record(struct weft_linux_vcpu *record)
{
    int error = weft_idle_open(record);
    if (error != 0) {
        return error;
    }
    error = weft_overflow_watch(&record->signal_stack);
    if (error == 0 && open_count == 0 && (error = weft_watcher_start()) != 0) {
        weft_overflow_unwatch(record->signal_stack);
    }
    if (error != 0) {
        weft_idle_close(record);
        return error;
    }
    open_count++;
    return 0;
}

/* A cancellation waits until the vCPU has closed, since it would unwind whichever fiber met it. */
int weft_port_vcpu_open(struct weft_fiber *idle)
{
    idle->waiter.lower = NULL;
    struct weft_sys call = weft_sys_begin();
    pthread_mutex_lock(&records_lock);
    int error = take_record();
    struct weft_linux_vcpu *record = weft_linux_self();
    if (error == 0 && (error = open_record(record)) != 0) {
        give_back_record();
    }
    pthread_mutex_unlock(&records_lock);
    if (error == 0) {
        record->cancel_state = call.cancel_state;
        call.cancel_state = PTHREAD_CANCEL_DISABLE;
        weft_watcher_set_busy(record, true);
        weft_tick_check_policy(record);
    }
    weft_sys_end(call);
    return error;
}

void weft_port_vcpu_close(struct weft_vcpu *vcpu)
{
    struct weft_linux_vcpu *record = weft_linux_vcpu_of(vcpu);
    struct weft_sys call = weft_sys_begin();
    call.cancel_state = record->cancel_state;
    record->going_idle = false;
    record->idle_hook = NULL;
    weft_stacks_flush(record->stacks);
    weft_watcher_set_busy(record, false);
    weft_idle_close(record);
    if (record->sink != NULL) {
        record->sink->release(record->sink);
        record->sink = NULL;
    }
    weft_overflow_unwatch(record->signal_stack);

    pthread_mutex_lock(&records_lock);
    give_back_record();
    if (--open_count == 0) {
        weft_watcher_stop();
    }
    pthread_mutex_unlock(&records_lock);
    weft_overflow_stay_loaded_if_covered();
    weft_sys_end(call);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&records_lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&records_lock);
}

/* The child has one plain thread and no vCPU. It must not touch the parent's epoll instances.
 * Fibers that wait for this thread's weft_run still do, as a daemon needs. */
static void abandon_in_child(void)
{
    for (struct weft_linux_vcpu *record = weft_linux_vcpus; record != NULL; record = record->next) {
        record->wakers = 0;
        weft_idle_close(record);
        record->thread = (struct weft_thread){0};
        record->core.lock = (weft_lock_t){0};
        record->core.id = 0;
        record->asleep = 0;
        record->busy = false;
    }
    weft_watcher_forget();
    if (weft_timers_forget != NULL) {
        weft_timers_forget();
    }
    free_records = NULL;
    open_count = 0;
    if (weft_vcpu_here() != NULL) {
        weft_thread_tls = &weft_linux_no_vcpu.thread;
    } else if (weft_port_has_vcpu()) {
        weft_linux_self()->thread_id = weft_system_thread_id();
    }
    unlock_after_fork();
}

/* Before main, since registering for membarrier takes milliseconds once there are other threads. */
__attribute__((constructor(102))) static void prepare_process(void)
{
    weft_lock_enable_bias();
    pthread_atfork(lock_for_fork, unlock_after_fork, abandon_in_child);
}

WEFT_AT_UNLOAD static void free_records_at_unload(void)
{
    if (!weft_is_unloading() || open_count != 0) {
        return;
    }
    if (has_exit_key) {
        pthread_key_delete(exit_key);
    }
    while (weft_linux_vcpus != NULL) {
        struct weft_linux_vcpu *record = weft_linux_vcpus;
        weft_linux_vcpus = record->next;
        free(record);
    }
}
