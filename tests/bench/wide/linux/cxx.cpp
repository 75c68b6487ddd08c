// <weft.hpp>, each row beside the C that a program would otherwise have.
#include "shapes.h"
#include "wide/wide.h"

#include <array>
#include <vector>
#include <weft.hpp>

namespace
{

constexpr weft::options options = weft::options().stack_size(STACK_BYTES);

template <void (*Round)(size_t)> double time_each(size_t size)
{
    const size_t rounds = 4 * rounds_for(size);
    Round(size); // pays for the stacks' pages
    const double cost = time_rounds(Round, size, rounds) / static_cast<double>(size);
    BENCH_CHECK(served == rounds * size);
    return cost;
}

template <size_t Words> using block = std::array<size_t, Words>;

template <size_t Words> block<Words> next(const block<Words> &in) noexcept
{
    block<Words> out = in;
    out.back()++;
    return out;
}

// C copies the argument with arg_size, and has the child write to its parent's variable.
template <size_t Words> void c_result(size_t /* unused */)
{
    struct request {
        block<Words> in;
        block<Words> *out;
    };
    block<Words> result;
    request asked{{}, &result};
    asked.in.back() = served;
    const weft_entry_t entry = [](void *arg) -> void * {
        const request &copy = *static_cast<request *>(arg);
        *copy.out = next(copy.in);
        return nullptr;
    };
    const weft_options_t native = options.native(true, sizeof asked);
    weft_fiber_t fiber;
    BENCH_CHECK(weft_spawn(&fiber, entry, &asked, &native) == 0 && weft_join(fiber, nullptr) == 0);
    served = result.back();
}

template <size_t Words> void cxx_result(size_t /* unused */)
{
    block<Words> in{};
    in.back() = served;
    served = weft::spawn(options, [in] { return next(in); }).join().back();
}

void *count(void *unused)
{
    served++;
    return unused;
}

void c_spawn(size_t size)
{
    static std::vector<weft_fiber_t> all(size);
    const weft_options_t native = options.native(true);
    for (weft_fiber_t &fiber : all) {
        BENCH_CHECK(weft_spawn(&fiber, count, nullptr, &native) == 0);
    }
    for (const weft_fiber_t &fiber : all) {
        BENCH_CHECK(weft_join(fiber, nullptr) == 0);
    }
}

template <bool CannotThrow> void cxx_spawn(size_t size)
{
    static std::vector<weft::fiber<>> all(size);
    for (weft::fiber<> &fiber : all) {
        fiber = weft::spawn(options, []() noexcept(CannotThrow) { served++; });
    }
    for (weft::fiber<> &fiber : all) {
        fiber.join();
    }
}

void c_group(size_t size)
{
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t native = options.native();
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(weft_group_spawn(&group, nullptr, count, nullptr, &native) == 0);
    }
    BENCH_CHECK(weft_group_join(&group) == 0);
}

void cxx_group(size_t size)
{
    weft::group group;
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(group.spawn(options, [] { served++; }) == 0);
    }
    group.join();
}

weft::mutex mutex;

void c_mutex(size_t /* unused */)
{
    weft_mutex_lock(mutex.native_handle());
    served++;
    weft_mutex_unlock(mutex.native_handle());
}

void cxx_mutex(size_t /* unused */)
{
    const std::lock_guard guard(mutex);
    served++;
}

template <size_t Words> weft::channel<block<Words>, 4> blocks;

template <size_t Words> void c_channel(size_t /* unused */)
{
    static block<Words> sent{{1}};
    block<Words> received;
    BENCH_CHECK(weft_chan_send(blocks<Words>.native_handle(), &sent, WEFT_FOREVER) == 0);
    BENCH_CHECK(weft_chan_recv(blocks<Words>.native_handle(), &received, WEFT_FOREVER) == 0);
    served += received.front();
}

template <size_t Words> void cxx_channel(size_t /* unused */)
{
    static block<Words> sent{{1}};
    block<Words> received;
    BENCH_CHECK(blocks<Words>.send(sent) == 0 && blocks<Words>.recv(received) == 0);
    served += received.front();
}

} // namespace

#define TWIN(name, label, size, who, id, round)                                                    \
    BENCH_ENTRY(name##_##label##_##id, "wide_cxx_" #name "_" #label, who, nullptr,                 \
                time_each<round>, size, true)
#define TWINS(name, label, size, c, cxx)                                                           \
    TWIN(name, label, size, "weft", in_c, c);                                                      \
    TWIN(name, label, size, "C++", in_cxx, cxx)

FEW(TWINS, spawn_noexcept, c_spawn, cxx_spawn<true>);
FEW(TWINS, spawn, c_spawn, cxx_spawn<false>);
FEW(TWINS, group, c_group, cxx_group);
TWINS(result, 1, 1, c_result<1>, cxx_result<1>);
TWINS(result, 10, 1, c_result<10>, cxx_result<10>);
TWINS(result, 1k, 1, c_result<1000>, cxx_result<1000>);
TWINS(mutex, 1, 1, c_mutex, cxx_mutex);
TWINS(channel, 1, 1, c_channel<1>, cxx_channel<1>);
TWINS(channel, 10, 1, c_channel<10>, cxx_channel<10>);
TWINS(channel, 1k, 1, c_channel<1000>, cxx_channel<1000>);
