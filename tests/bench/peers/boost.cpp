// Boost.Fiber with pooled stacks, and raw Boost.Context, from Debian's libboost-fiber-dev.
#include "linux/host.h"

#include <boost/context/detail/fcontext.hpp>
#include <boost/fiber/all.hpp>
#include <mutex>
#include <thread>
#include <vector>

namespace fibers = boost::fibers;
namespace raw = boost::context::detail;
using std::chrono::microseconds;

static volatile size_t count;

template <typename Body> static fibers::fiber spawn(Body body)
{
    static fibers::pooled_fixedsize_stack stacks(STACK_BYTES, 32, 1024);
    return fibers::fiber(std::allocator_arg, stacks, body);
}

// Boost.Fiber has none of its own.
class semaphore
{
    fibers::mutex mutex;
    fibers::condition_variable changed;
    size_t permits = 0;

  public:
    void give()
    {
        std::unique_lock<fibers::mutex> lock(mutex);
        permits++;
        lock.unlock();
        changed.notify_one();
    }

    void take(bool timed)
    {
        std::unique_lock<fibers::mutex> lock(mutex);
        auto has_permit = [this] { return permits != 0; };
        if (timed) {
            changed.wait_for(lock, std::chrono::seconds(10), has_permit);
        } else {
            changed.wait(lock, has_permit);
        }
        permits--;
    }
};

static double yield_many(size_t size)
{
    for (size_t i = 1; i < size; i++) {
        spawn([] {
            for (;;) {
                count = count + 1;
                boost::this_fiber::yield();
            }
        }).detach();
    }
    boost::this_fiber::yield();
    size_t rounds = yield_rounds(size);
    count = 0;
    bench_begin();
    for (size_t round = 0; round < rounds; round++) {
        boost::this_fiber::yield();
    }
    BENCH_CHECK(count != 0);
    return bench_end(count + rounds);
}

namespace scheduled
{
DEFINE_DEEP_CALLS(boost::this_fiber::yield(), count)
}

static double yield_deep(size_t /* unused */)
{
    fibers::fiber other = spawn([] { scheduled::deep_loop_b(bench_repeats); });
    bench_begin();
    scheduled::deep_loop_a(bench_repeats);
    other.join();
    BENCH_CHECK(count == DEEP_COUNT * bench_repeats);
    return bench_end(2 * bench_repeats);
}

namespace bare
{
static raw::fcontext_t other;
DEFINE_DEEP_CALLS(other = raw::jump_fcontext(other, nullptr).fctx, count)

static void bounce(raw::transfer_t from)
{
    for (;;) {
        count = count + 1;
        from = raw::jump_fcontext(from.fctx, nullptr);
    }
}

static void bounce_deep(raw::transfer_t from)
{
    other = from.fctx;
    deep_loop_b(SIZE_MAX);
}
} // namespace bare

static double jump(size_t deep)
{
    static char stack[STACK_BYTES];
    bare::other = raw::make_fcontext(stack + sizeof stack, sizeof stack,
                                     deep != 0 ? bare::bounce_deep : bare::bounce);
    bench_begin();
    if (deep != 0) {
        bare::deep_loop_a(bench_repeats);
    } else {
        for (size_t left = bench_repeats; left != 0; left--) {
            bare::other = raw::jump_fcontext(bare::other, nullptr).fctx;
        }
    }
    BENCH_CHECK(count >= bench_repeats);
    return bench_end(2 * bench_repeats);
}

static double spawn_and_join(size_t batch)
{
    std::vector<fibers::fiber> all(batch);
    size_t rounds = SPAWNS / batch;
    for (size_t round = 0; round <= rounds; round++) {
        if (round == 1) {
            bench_begin();
        }
        for (fibers::fiber &fiber : all) {
            fiber = spawn([] { count = count + 1; });
        }
        for (fibers::fiber &fiber : all) {
            fiber.join();
        }
    }
    BENCH_CHECK(count == (rounds + 1) * batch);
    return bench_end(rounds * batch);
}

// `start` runs its argument in another fiber or thread, and returns something to join.
template <typename Start> static double time_pingpong(Start start, size_t trips, bool timed)
{
    semaphore ping;
    semaphore pong;
    auto other = start([&] {
        for (size_t left = trips; left != 0; left--) {
            ping.take(timed);
            count = count + 1;
            pong.give();
        }
    });
    bench_begin();
    for (size_t left = trips; left != 0; left--) {
        ping.give();
        pong.take(timed);
    }
    double cost = bench_end(trips);
    other.join();
    BENCH_CHECK(count == trips);
    return cost;
}

template <typename Start> static double time_stream(Start start, size_t items)
{
    fibers::buffered_channel<uint64_t> chan(CHAN_CAPACITY);
    bench_begin();
    auto producer = start([&] {
        for (uint64_t item = 0; item < items; item++) {
            chan.push(item);
        }
    });
    for (uint64_t expected = 0; expected < items; expected++) {
        BENCH_CHECK(chan.value_pop() == expected);
    }
    double cost = bench_end(items);
    producer.join();
    return cost;
}

static const auto as_fiber = [](auto body) { return spawn(body); };
static const auto as_thread = [](auto body) { return std::thread(body); };

static double pingpong(size_t sleepers)
{
    for (size_t i = 0; i < sleepers; i++) {
        spawn([] {
            boost::this_fiber::sleep_for(microseconds(1000000 + bench_random(8000000)));
        }).detach();
    }
    boost::this_fiber::yield();
    return time_pingpong(as_fiber, bench_repeats / 2, sleepers != 0);
}

static double pingpong_across(size_t trips)
{
    return time_pingpong(as_thread, trips, false);
}

static double stream(size_t threads)
{
    return threads == 1 ? time_stream(as_fiber, bench_repeats)
                        : time_stream(as_thread, bench_repeats / 4);
}

static double lock_and_unlock(size_t /* unused */)
{
    fibers::mutex mutex;
    bench_begin();
    for (size_t left = bench_repeats; left != 0; left--) {
        std::lock_guard<fibers::mutex> lock(mutex);
        count = count + 1;
    }
    BENCH_CHECK(count == bench_repeats);
    return bench_end(bench_repeats);
}

static double lateness(size_t /* unused */)
{
    return median_lateness([] { boost::this_fiber::sleep_for(microseconds(SHORT_SLEEP_US)); });
}

static void run_share(const bench_task *tasks, size_t size, size_t vcpu)
{
    std::vector<fibers::fiber> all;
    for (size_t i = 0; i < size; i++) {
        if (tasks[i].vcpu == vcpu) {
            all.emplace_back(std::allocator_arg, fibers::fixedsize_stack(STACK_BYTES),
                             tasks[i].entry, tasks[i].arg);
        }
    }
    for (fibers::fiber &fiber : all) {
        fiber.join();
    }
}

static void run_tasks(const bench_task *tasks, size_t size)
{
    std::thread other(run_share, tasks, size, 1);
    run_share(tasks, size, 0);
    other.join();
}

using entrant_mutex_t = fibers::mutex;
using boost::this_fiber::yield;

static void lock(fibers::mutex *mutex)
{
    mutex->lock();
}

static void unlock(fibers::mutex *mutex)
{
    mutex->unlock();
}

#include "linux/locking.h"

static void sleep_us(uint32_t us)
{
    boost::this_fiber::sleep_for(microseconds(us));
}

#include "linux/loaded.h"

using parcel_channel = fibers::buffered_channel<parcel>;

static void *open_channel()
{
    return new parcel_channel(CHAN_CAPACITY);
}

static WEFT_NOINLINE void send_item(void *channel, const void *item)
{
    static_cast<parcel_channel *>(channel)->push(*static_cast<const parcel *>(item));
}

static WEFT_NOINLINE void receive_item(void *channel, void *item)
{
    static_cast<parcel_channel *>(channel)->pop(*static_cast<parcel *>(item));
}

#include "linux/pipeline.h"

#define FIBER(row, run, size) BENCH_PLAIN(row, "Boost.Fiber", nullptr, run, size)
FIBER(yield_2, yield_many, 2);
BENCH_PLAIN(yield_2, "Boost.Context", nullptr, jump, 0);
FIBER(yield_10_wrapped, yield_many, 10);
FIBER(yield_deep, yield_deep, 0);
BENCH_PLAIN(yield_deep, "Boost.Context", nullptr, jump, 1);
FIBER(yield_1k, yield_many, 1000);
FIBER(yield_100k, yield_many, 100000);
FIBER(spawn_join, spawn_and_join, 1);
FIBER(spawn_batch, spawn_and_join, SPAWN_BATCH);
FIBER(sem_pingpong, pingpong, 0);
FIBER(sem_pingpong_wrapped, pingpong, 0);
FIBER(timed_10k, pingpong, SLEEPERS);
FIBER(mutex, lock_and_unlock, 0);
FIBER(chan_1, stream, 1);
FIBER(chan_2, stream, 2);
FIBER(xvcpu_pingpong, pingpong_across, 2000);
FIBER(lateness, lateness, 0);
FIBER(lateness_loaded, lateness_loaded, 5000);
FIBER(lateness_switching, lateness_loaded, 200);
FIBER(pipeline_1, pipeline, 1);
FIBER(pipeline_2, pipeline, 2);
FIBER(mutex_contended, share_mutexes, 1);
FIBER(mutex_spread, share_mutexes, SPREAD_MUTEXES);
FIBER(visit, visit, 0);
FIBER(visit_owner, visit, 1);
