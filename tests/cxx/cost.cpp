// The instructions of <weft.hpp> beside those of the C calls, for one round of each row. Under
// QEMU's -icount shift=0 an instruction takes one nanosecond.
#include <cstdio>
#include <cstdlib>
#include <weft.hpp>

using namespace std::chrono_literals;

namespace
{

constexpr unsigned ROUNDS = 10000;
WEFT_STACK_POOL(pool, 2, 1024);
WEFT_STACK(first_stack, 2048);

struct Triple {
    int a, b, c;
};

volatile std::intptr_t sink;
weft::mutex mutex;
weft::semaphore permits;
weft::channel<int, 4> numbers;

void must(bool condition)
{
    if (!condition) {
        std::abort();
    }
}

WEFT_CXX_INLINE weft_options_t c_options(bool joinable, std::size_t arg_size)
{
    return {nullptr, nullptr, 0, &pool, arg_size, 0, joinable};
}

WEFT_CXX_INLINE void *c_spawn_and_join(weft_entry_t entry, void *arg, std::size_t arg_size)
{
    const weft_options_t options = c_options(true, arg_size);
    weft_fiber_t fiber;
    void *result;
    must(weft_spawn(&fiber, entry, arg, &options) == 0 && weft_join(fiber, &result) == 0);
    return result;
}

void c_word(int n)
{
    const weft_entry_t next = [](void *arg) -> void * { return static_cast<char *>(arg) + 1; };
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    sink = reinterpret_cast<std::intptr_t>(c_spawn_and_join(next, reinterpret_cast<void *>(n), 0));
}

void cxx_word(int n)
{
    sink = weft::spawn(weft::options().pool(pool), [n]() noexcept { return n + 1; }).join();
}

void c_three(int n)
{
    Triple triple{n, n, n};
    const weft_entry_t sum = [](void *arg) {
        const Triple &t = *static_cast<Triple *>(arg);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return reinterpret_cast<void *>(t.a + t.b + t.c);
    };
    sink = reinterpret_cast<std::intptr_t>(c_spawn_and_join(sum, &triple, sizeof triple));
}

void cxx_three(int n)
{
    const auto sum = [](int a, int b, int c) noexcept { return a + b + c; };
    sink = weft::spawn(weft::options().pool(pool), sum, n, n, n).join();
}

// C has the child write to its parent's variable.
void c_struct(int n)
{
    Triple result;
    struct Request {
        Triple in;
        Triple *out;
    } request{{n, n, n}, &result};
    const weft_entry_t turn = [](void *arg) -> void * {
        const Request &r = *static_cast<Request *>(arg);
        *r.out = {r.in.b, r.in.c, r.in.a};
        return nullptr;
    };
    c_spawn_and_join(turn, &request, sizeof request);
    sink = result.a;
}

void cxx_struct(int n)
{
    const auto turn = [](int a, int b, int c) { return Triple{b, c, a}; };
    sink = weft::spawn(weft::options().pool(pool), turn, n, n, n).join().a;
}

void c_group(int n)
{
    weft_group_t group = WEFT_GROUP_INIT;
    const weft_options_t options = c_options(false, 0);
    const weft_entry_t store = [](void *arg) -> void * {
        sink = reinterpret_cast<std::intptr_t>(arg);
        return nullptr;
    };
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    must(weft_group_spawn(&group, nullptr, store, reinterpret_cast<void *>(n), &options) == 0);
    must(weft_group_join(&group) == 0);
}

void cxx_group(int n)
{
    weft::group group;
    must(group.spawn(weft::options().pool(pool), [n]() noexcept { sink = n; }) == 0);
    group.join();
}

void c_mutex(int n)
{
    weft_mutex_lock(mutex.native_handle());
    sink = n;
    weft_mutex_unlock(mutex.native_handle());
}

void cxx_mutex(int n)
{
    const std::lock_guard guard(mutex);
    sink = n;
}

void c_channel(int n)
{
    must(weft_chan_send(numbers.native_handle(), &n, WEFT_FOREVER) == 0);
    must(weft_chan_recv(numbers.native_handle(), &n, WEFT_FOREVER) == 0);
}

void cxx_channel(int n)
{
    must(numbers.send(n) == 0);
    must(numbers.recv(n) == 0);
}

void c_timed(int /*n*/)
{
    must(weft_sem_give(permits.native_handle()) == 0);
    must(weft_sem_take(permits.native_handle(), weft_after(5000)) == 0);
}

void cxx_timed(int /*n*/)
{
    must(permits.give() == 0);
    must(permits.take(5ms) == 0);
}

WEFT_NOINLINE unsigned instructions(void (*volatile round)(int))
{
    const std::uint64_t began = weft_now();
    for (unsigned i = 0; i < ROUNDS; i++) {
        round(1);
    }
    return static_cast<unsigned>(((weft_now() - began) * 1000 + ROUNDS / 2) / ROUNDS);
}

void row(const char *name, void (*c)(int), void (*cxx)(int))
{
    const unsigned loop = instructions([](int) {});
    std::printf("%-40s %6u %6u\n", name, instructions(c) - loop, instructions(cxx) - loop);
}

void measure()
{
    std::printf("%-40s %6s %6s\n", "row", "C", "C++");
    row("lock and unlock", c_mutex, cxx_mutex);
    row("send and receive", c_channel, cxx_channel);
    row("give, and take within 5 ms", c_timed, cxx_timed);
    row("spawn and join: one word in, one out", c_word, cxx_word);
    row("spawn and join: three in, one out", c_three, cxx_three);
    row("spawn and join: three in, three out", c_struct, cxx_struct);
    row("a group of one", c_group, cxx_group);
}

} // namespace

int main()
{
    return weft::run(weft::options().stack(first_stack), measure);
}
