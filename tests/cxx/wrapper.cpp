// <weft.hpp>, on every port, with and without exceptions.
// With an argument, it does what that names, which must end the program.
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <weft.hpp>

#define MUST(condition) ((condition) ? (void)0 : fail(__LINE__))

using namespace std::chrono_literals;

namespace
{

constexpr int STACKS = 4;
WEFT_STACK_POOL(pool, STACKS, 3072);
WEFT_STACK(first_stack, 6144);
WEFT_STACK(own_stack, 3072);
constexpr weft::options pooled = weft::options().pool(pool);

[[noreturn]] void fail(int line)
{
    std::printf("FAIL wrapper.cpp:%d\n", line);
    std::fflush(stdout);
    std::_Exit(1);
}

// Move-only. It counts its instances, and notes who destroyed the one that held the value.
class Token
{
  public:
    static inline int alive;
    static inline weft_fiber_t destroyer;

    explicit Token(int value) noexcept : value_(value)
    {
        alive++;
    }
    Token(Token &&other) noexcept : Token(std::exchange(other.value_, 0))
    {
    }
    ~Token()
    {
        alive--;
        destroyer = value_ != 0 ? weft_self() : destroyer;
    }
    [[nodiscard]] int value() const noexcept
    {
        return value_;
    }

  private:
    int value_;
};

int add(int a, int b) noexcept
{
    return a + b;
}

int value_of(Token token)
{
    return token.value();
}

void await_shutdown(int *count)
{
    *count += weft::sleep(weft::forever) == -WEFT_ECANCELED ? 1 : 0;
}

void callables_and_results()
{
    MUST(weft::spawn(pooled, add, 2, 3).join() == 5);
    MUST(weft::spawn(pooled, []() noexcept { return -7; }).join() == -7);
    MUST(weft::spawn(pooled, [n = short{-3}]() noexcept { return n; }).join() == -3);
    MUST(weft::spawn(pooled, [] { return INT64_MIN; }).join() == INT64_MIN);
    const Token token(9);
    MUST(weft::spawn(pooled, &Token::value, &token).join() == 9);
    int copied = 1;
    int shared = 1;
    auto changer = weft::spawn(
        pooled, [](int a, int &b) { b += a; }, copied, std::ref(shared));
    copied = 50;
    changer.join();
    MUST(shared == 2 && copied == 50 && !changer && changer.error() == -WEFT_ESRCH);
    MUST(changer.wait() == -WEFT_ESRCH);
    const auto name = [] { return weft_fiber_name(weft_self()); };
    MUST(std::strcmp(weft::spawn(pooled.name("named"), name).join(), "named") == 0);
    MUST(weft::spawn_detached(pooled, [&shared] { shared = 7; }) == 0);
    MUST(weft::spawn_detached(
             pooled, [&copied](Token t) { copied = t.value(); }, Token(8)) == 0);
    weft_yield();
    MUST(shared == 7 && copied == 8);
}

void parts_live_on_the_new_stack()
{
    auto child = weft::spawn(weft::options().stack(own_stack), [token = Token(1)] {
        const auto *at = reinterpret_cast<const char *>(&token);
        return at >= own_stack && at < own_stack + sizeof own_stack;
    });
    MUST(child.wait() == 0 && weft_fiber_equal(Token::destroyer, child.native_handle()));
    MUST(child.join());
}

void a_result_outlives_the_frames()
{
    auto maker = weft::spawn(
        pooled, [](Token token) { return token; }, Token(4));
    MUST(maker.wait() == 0 && maker.wait(weft::no_wait) == 0);
    const auto scribble = [] {
        std::array<int, 100> words{};
        words.fill(-1);
        return words;
    };
    for (int i = 0; i < STACKS; i++) {
        MUST(weft::spawn(pooled, scribble).join()[99] == -1);
    }
    weft::fiber<Token> moved = std::move(maker);
    MUST(moved.join().value() == 4);
}

void over_aligned()
{
    struct alignas(256) Wide {
        int value;
    };
    const auto twice = [](const Wide &wide) {
        const volatile auto address = reinterpret_cast<std::uintptr_t>(&wide);
        return Wide{address % alignof(Wide) == 0 ? 2 * wide.value : 0};
    };
    MUST(weft::spawn(pooled, twice, Wide{21}).join().value == 42);
}

void a_failed_spawn_loses_nothing()
{
    Token token(5);
    static std::array<char, WEFT_STACK_SIZE(3072)> huge;
    const auto use = [](const auto &, Token) {};
    // NOLINTBEGIN(bugprone-use-after-move)
    for (const weft::options &how : {pooled, weft::options().stack(own_stack)}) {
        MUST(weft::spawn(how, use, huge, std::move(token)).error() == -WEFT_EINVAL);
        MUST(weft::spawn(how.priority(256), value_of, std::move(token)).error() == -WEFT_EINVAL);
    }
    std::array<weft::fiber<>, STACKS> all;
    for (auto &one : all) {
        one = weft::spawn(pooled, [] {});
        MUST(one);
    }
    weft::group group;
    MUST(weft::spawn(pooled, value_of, std::move(token)).error() == -WEFT_ENOMEM);
    MUST(weft::spawn(pooled, add, 1, 2).error() == -WEFT_ENOMEM);
    MUST(weft::spawn_detached(pooled, value_of, std::move(token)) == -WEFT_ENOMEM);
    MUST(group.spawn(pooled, value_of, std::move(token)) == -WEFT_ENOMEM);
    MUST(weft::spawn(weft::options().stack(own_stack), value_of, std::move(token)).join() == 5);
    // NOLINTEND(bugprone-use-after-move)
}

// Its copy blocks, and meanwhile finds the stack that it is on taken.
class Slow
{
  public:
    Slow() = default;
    Slow(const Slow & /*other*/) noexcept
    {
        MUST(weft::sleep(100us) == 0);
        MUST(weft::spawn(weft::options().stack(own_stack), add, 1, 2).error() == -WEFT_EBUSY);
        value_ = 6;
    }
    [[nodiscard]] int value() const
    {
        return value_;
    }

  private:
    int value_ = 0;
};

void an_urgent_child_finds_its_parts_whole()
{
    const weft::options urgent = weft::options().stack(own_stack).priority(WEFT_PRIORITY_URGENT(0));
    const Slow slow;
    auto child = weft::spawn(urgent, &Slow::value, slow);
    if (child.error() == -WEFT_ENOTSUP) {
        child = weft::spawn(urgent.priority(1), &Slow::value, slow);
    } else if (!WEFT_PORT_MANY_VCPUS) {
        MUST(child.wait(weft::no_wait) == 0);
    }
    MUST(child.join() == 6);
}

void a_handle_ends_its_fiber()
{
    int cancelled = 0;
    {
        auto child = weft::spawn(pooled, await_shutdown, &cancelled);
        MUST(child.wait(100us) == -WEFT_ETIMEDOUT);
        MUST(weft_interrupt(weft_self(), 77) == 0 && child.wait() == -77);
        child = weft::spawn(pooled, [&cancelled]() noexcept { await_shutdown(&cancelled); });
        MUST(cancelled == 1);
        const auto unread = weft::spawn(pooled, [] { return Token(3); });
    }
    MUST(cancelled == 2);
}

void a_group_ends_with_its_scope()
{
    int cancelled = 0;
    int sum = 0;
    {
        weft::group group;
        MUST(group.spawn(
                 pooled, [&sum](Token token) { sum += token.value(); }, Token(2)) == 0);
        MUST(group.spawn(pooled, [&sum]() noexcept { sum += 3; }) == 0);
        group.join();
        MUST(sum == 5);
        MUST(group.spawn(pooled, await_shutdown, &cancelled) == 0);
        MUST(group.wait(100us) == -WEFT_ETIMEDOUT);
        MUST(group.spawn(pooled, await_shutdown, &cancelled) == 0 && group.count() == 2);
    }
    MUST(cancelled == 2);
}

void locks()
{
    static weft::mutex mutex;
    static weft::recursive_mutex nested;
    weft::condition changed;
    bool ready = false;
    {
        const std::scoped_lock both(mutex, nested);
        const std::lock_guard again(nested);
        const auto attempt = [] {
            return std::unique_lock(mutex, 100us).owns_lock() || nested.try_lock() ||
                   std::unique_lock(mutex, weft::clock::now() + 100us).owns_lock();
        };
        MUST(!weft::spawn(pooled, attempt).join());
    }
    std::unique_lock lock(mutex);
    MUST(changed.wait(lock, 100us, [&] { return ready; }) == -WEFT_ETIMEDOUT);
    const auto setter = weft::spawn(pooled, [&] {
        const std::lock_guard guard(mutex);
        ready = true;
        changed.notify_one();
    });
    MUST(changed.wait(lock, weft::forever, [&] { return ready; }) == 0 && ready);
    lock.unlock();
    MUST(changed.wait(lock) == -WEFT_EPERM);

    weft::semaphore permits(1);
    MUST(permits.take() == 0 && permits.take(0s) == -WEFT_ETIMEDOUT);
    MUST(permits.give() == 0 && permits.take(weft::no_wait) == 0);
}

template <class T, std::size_t Capacity> void channel()
{
    weft::channel<T, Capacity> items;
    const auto sender = weft::spawn(pooled, [&items] {
        for (char i = 1; i <= 5; i++) {
            T item{};
            item.fill(i);
            MUST(items.send(item) == 0);
        }
        items.close();
    });
    T item{};
    MUST(items.recv(item, weft::no_wait) == -WEFT_ETIMEDOUT);
    for (char i = 1; i <= 5; i++) {
        MUST(items.recv(item) == 0 && item.front() == i && item.back() == i);
    }
    MUST(items.recv(item) == -WEFT_EPIPE && items.send(item) == -WEFT_EPIPE);
}

bool is(weft::deadline deadline, std::uint64_t us)
{
    return weft_deadline_t(deadline).private_ == us;
}

template <class Rep, class Period = std::ratio<1>> bool moment_is(Rep count, std::uint64_t us)
{
    using span = std::chrono::duration<Rep, Period>;
    return is(std::chrono::time_point<weft::clock, span>(span(count)), us);
}

// Its epoch is in the future, as that of libstdc++'s file clock is.
struct OtherClock {
    using duration = std::chrono::nanoseconds;
    using time_point = std::chrono::time_point<OtherClock>;
    static time_point now()
    {
        return time_point(-1000h);
    }
};

void deadlines()
{
    MUST((moment_is<int, std::nano>(1, 1) && moment_is<int, std::nano>(1000, 1)));
    MUST((moment_is<int, std::nano>(1001, 2) && moment_is<int, std::ratio<1, 3>>(4, 1333334)));
    MUST((moment_is<std::int64_t, std::nano>(INT64_MAX, INT64_MAX / 1000 + 1)));
    MUST((moment_is<std::uint64_t, std::nano>(UINT64_MAX, UINT64_MAX / 1000 + 1)));
    MUST(moment_is(INT32_MAX, INT32_MAX * 1000000ULL) && moment_is(-1, 0));
    MUST(moment_is(INT64_MAX, UINT64_MAX) && moment_is(UINT64_MAX, UINT64_MAX));
    MUST(moment_is(1e-12, 1) && moment_is(0.5F, 500000) && moment_is(1e300, UINT64_MAX));
    MUST(moment_is(HUGE_VAL, UINT64_MAX) && moment_is(-HUGE_VAL, 0) && moment_is(std::nan(""), 0));
    MUST(is(0s, 0) && is(-1ns, 0) && !is(1ns, 0) && is(std::chrono::hours::min(), 0));
    MUST(is(std::chrono::hours::max(), UINT64_MAX));
    using far = std::chrono::time_point<OtherClock, std::chrono::hours>;
    MUST(is(far::max(), UINT64_MAX) && is(far::min(), 0) && is(OtherClock::now() - 1s, 0));

    const weft::clock::time_point began = weft::clock::now();
    MUST(weft::sleep(300500ns) == 0 && weft::sleep(OtherClock::now() + 200us) == 0);
    MUST(weft::clock::now() - began >= 501us);
}

#ifdef __cpp_exceptions

template <class Work> int caught_from(Work work)
{
    try {
        work();
    } catch (int code) {
        return code;
    }
    return 0;
}

// NOLINTBEGIN(bugprone-exception-escape)
struct Brittle {
    static inline bool breaks;
    Brittle() = default;
    Brittle(const Brittle & /*other*/)
    {
        throw 1;
    }
    Brittle(Brittle && /*other*/) noexcept(false)
    {
        if (breaks) {
            throw 2;
        }
    }
};

void exceptions()
{
    auto thrower = weft::spawn(
        pooled, [](Token token) -> Token { throw token.value(); }, Token(3));
    MUST(caught_from([&] { thrower.join(); }) == 3 && !thrower);

    Token token(5);
    Brittle brittle;
    Brittle::breaks = true;
    const auto use = [](Token, const Brittle &) {};
    weft::group group;
    for (const weft::options &how : {pooled, weft::options().stack(own_stack)}) {
        MUST(caught_from([&] { (void)weft::spawn(how, use, std::move(token), brittle); }) == 1);
        MUST(caught_from([&] { (void)group.spawn(how, use, std::move(token), Brittle()); }) == 2);
    }
    MUST(token.value() == 5 && group.count() == 0);

    auto maker = weft::spawn(pooled, [] { return Brittle(); });
    MUST(caught_from([&] { maker.join(); }) == 2 && maker);
    Brittle::breaks = false;
    MUST(caught_from([&] { maker.join(); }) == 0 && !maker);

    int cancelled = 0;
    MUST(group.spawn(pooled, await_shutdown, &cancelled) == 0);
    MUST(group.spawn(pooled, [] { throw 4; }) == 0 && group.spawn(pooled, [] { throw 5; }) == 0);
    MUST(caught_from([&] { group.join(); }) == 4 && cancelled == 1 && group.wait() == 0);

    const auto unwind = [] {
        const auto child = weft::spawn(pooled, [] { throw 6; });
        throw 7;
    };
    MUST(caught_from(unwind) == 7);
}

void lose_an_exception(const char *how)
{
    if (std::strcmp(how, "handle") == 0) {
        const auto child = weft::spawn(pooled, [] { throw 1; });
    } else if (std::strcmp(how, "group") == 0) {
        weft::group group;
        MUST(group.spawn(pooled, [] { throw 1; }) == 0);
    } else if (std::strcmp(how, "detached") == 0) {
        MUST(weft::spawn_detached(pooled, [] { throw 1; }) == 0);
    }
}
// NOLINTEND(bugprone-exception-escape)

#endif

void misbehave(const char *how)
{
    if (std::strcmp(how, "empty") == 0) {
        weft::fiber<>().join();
    } else if (std::strcmp(how, "exit") == 0) {
        weft::spawn(pooled, []() -> Token { weft_exit(nullptr); }).join();
    }
#ifdef __cpp_exceptions
    lose_an_exception(how);
#endif
}

void (*const tests[])() = {
    callables_and_results,
    parts_live_on_the_new_stack,
    a_result_outlives_the_frames,
    over_aligned,
    a_failed_spawn_loses_nothing,
    a_handle_ends_its_fiber,
    a_group_ends_with_its_scope,
    locks,
    channel<std::array<char, 3>, 0>,
    channel<std::array<char, 4>, 2>,
    channel<std::array<char, 100>, 2>,
    deadlines,
    an_urgent_child_finds_its_parts_whole,
#ifdef __cpp_exceptions
    exceptions,
#endif
};

} // namespace

#if !defined(__cpp_exceptions) && defined(__GLIBCXX__)
// This build has no C++ library, and std::unique_lock reports its misuse here.
void std::__throw_system_error(int /*code*/) // NOLINT
{
    fail(__LINE__);
}
#endif

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape)
{
    const weft::options first = weft::options().stack(first_stack);
    if (argc > 1) {
        return weft::run(first, misbehave, argv[1]);
    }
    auto early = weft::spawn(pooled, value_of, Token(1));
    MUST(early.wait(weft::no_wait) == -WEFT_ETIMEDOUT && early.wait() == -WEFT_EPERM);
    MUST(weft::run(first, [&early] { MUST(early.join() == 1); }) == 0);
    for (void (*const test)() : tests) {
        MUST(weft::run(first, test) == 0);
        MUST(Token::alive == 0 && pool.in_use_ == 0);
    }
    weft::fiber<Token> outlives_the_run;
    MUST(weft::run(first,
                   [&] { outlives_the_run = weft::spawn(pooled, [] { return Token(1); }); }) == 0);
    outlives_the_run = {};
    MUST(Token::alive == 0 && pool.in_use_ == 0);
    return 0;
}
