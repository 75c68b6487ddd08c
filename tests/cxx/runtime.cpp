// The C++ runtime in fibers, on every port: local statics, and exceptions in flight.
// With an argument, it does what that names, which must end the program.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <weft.h>

#ifdef __linux__
#include <chrono>
#include <thread>
#endif

#define MUST(condition) ((condition) ? (void)0 : fail(__LINE__))

namespace
{

constexpr int FIBERS = 7;
WEFT_STACK_POOL(pool, FIBERS + 3, 2048);

[[noreturn]] void fail(int line)
{
    std::printf("FAIL runtime.cpp:%d\n", line);
    std::fflush(stdout);
    std::_Exit(1);
}

weft_options_t pooled(bool joinable)
{
    weft_options_t options{};
    options.pool = &pool;
    options.joinable = joinable;
    return options;
}

weft_fiber_t spawn(weft_entry_t entry, void *arg = nullptr)
{
    weft_fiber_t fiber;
    const weft_options_t options = pooled(true);
    MUST(weft_spawn(&fiber, entry, arg, &options) == 0);
    return fiber;
}

void join(weft_fiber_t fiber)
{
    MUST(weft_join(fiber, nullptr) == 0);
}

// Each gets a number of its own.
void run_many(weft_entry_t entry)
{
    weft_fiber_t fibers[FIBERS];
    int numbers[FIBERS];
    for (int i = 0; i < FIBERS; i++) {
        numbers[i] = i;
        fibers[i] = spawn(entry, &numbers[i]);
    }
    for (const weft_fiber_t fiber : fibers) {
        join(fiber);
    }
}

// A local static whose constructor calls `work`.
template <void (*work)()> class Static
{
    bool whole = false;

  public:
    static inline int attempts;

    Static()
    {
        attempts++;
        work();
        whole = true;
    }

    static void *use(void *unused)
    {
        static const Static only;
        MUST(only.whole);
        return unused;
    }
};

weft_sem_t go_on = WEFT_SEM_INIT(0);

void nothing()
{
}

void nap()
{
    MUST(weft_sleep(100) == 0);
}

void wait_to_go_on()
{
    MUST(weft_sem_take(&go_on, WEFT_FOREVER) == 0);
}

void *use_and_find_the_interrupt(void *unused)
{
    Static<wait_to_go_on>::use(unused);
    MUST(weft_sleep(100) == -EINTR);
    return unused;
}

void a_static_blocks_only_those_that_need_it()
{
    const weft_fiber_t builder = spawn(Static<wait_to_go_on>::use);
    const weft_fiber_t waiter = spawn(use_and_find_the_interrupt);
    weft_yield();
    MUST(weft_interrupt(waiter, EINTR) == 0);
    run_many([](void *) { return Static<nap>::use(nullptr); });
    MUST(Static<nap>::attempts == 1);
    MUST(weft_join_until(waiter, nullptr, WEFT_NO_WAIT) == -WEFT_ETIMEDOUT);
    MUST(weft_sem_give(&go_on) == 0);
    join(builder);
    join(waiter);
    MUST(Static<wait_to_go_on>::attempts == 1);
}

void fail_twice()
{
    nap();
    if (Static<fail_twice>::attempts <= 2) {
        throw 0;
    }
}

void a_waiter_takes_over_from_a_constructor_that_throws()
{
    static int failures;
    run_many([](void *unused) {
        try {
            Static<fail_twice>::use(unused);
        } catch (int) {
            failures++;
        }
        return unused;
    });
    MUST(failures == 2 && Static<fail_twice>::attempts == 3);
}

// Switches while it is unwound, or while it goes out of scope.
template <int uncaught> struct Transaction {
    ~Transaction()
    {
        weft_yield();
        MUST(std::uncaught_exceptions() == uncaught);
        nap();
    }
};

void *throw_and_rethrow(void *arg)
{
    const int number = *static_cast<int *>(arg);
    MUST(std::current_exception() == nullptr);
    for (int i = 0; i < number; i++) {
        const Transaction<0> committed;
    }
    try {
        try {
            const Transaction<1> rolled_back;
            throw int{number};
        } catch (...) {
            nap();
            const Transaction<1> rolled_back;
            throw;
        }
    } catch (int caught) {
        weft_yield();
        MUST(caught == number);
        return arg;
    }
    fail(__LINE__);
}

void exceptions_stay_with_their_fiber()
{
    try {
        throw -1;
    } catch (int) {
        const std::exception_ptr mine = std::current_exception();
        run_many(throw_and_rethrow);
        MUST(std::current_exception() == mine);
    }
}

// Whether the port preempts. The caller is in the band until it sets another priority.
bool enter_the_background()
{
    return WEFT_PORT_HAS_ISRS && weft_set_priority(weft_self(), WEFT_PRIORITY_BACKGROUND(0)) == 0;
}

void outlast_a_nap()
{
    for (const uint64_t end = weft_now() + 500; weft_now() < end;) {
    }
}

// The callback could not wait, if it came in the middle.
void a_constructor_is_not_preempted()
{
    const weft_timer_fn_t use = [](void *unused) -> uint64_t {
        Static<outlast_a_nap>::use(unused);
        MUST(weft_sem_give(&go_on) == 0);
        return 0;
    };
    static weft_timer_t timer = WEFT_TIMER_INIT(use, nullptr);
    if (enter_the_background()) {
        MUST(weft_timer_start(&timer, 100, false) == 0);
        Static<outlast_a_nap>::use(nullptr);
        MUST(weft_sem_try_take(&go_on) == 0 && Static<outlast_a_nap>::attempts == 1);
        MUST(weft_set_priority(weft_self(), 0) == 0);
    }
}

void throw_once(int number)
{
    try {
        throw int{number};
    } catch (int caught) {
        MUST(caught == number && std::uncaught_exceptions() == 0);
        (void)weft_now(); // a step of the simulator
    }
    MUST(std::current_exception() == nullptr);
}

void exceptions_survive_preemption()
{
    const weft_entry_t interfere = [](void *unused) {
        for (unsigned i = 0; i < 200; i++) {
            MUST(weft_sleep(1 + i % 23) == 0);
            throw_once(1);
        }
        return unused;
    };
    if (enter_the_background()) {
        const weft_fiber_t other = spawn(interfere);
        while (weft_fiber_state(other) != WEFT_DONE) {
            throw_once(2);
        }
        join(other);
        MUST(weft_set_priority(weft_self(), 0) == 0);
    }
}

#ifdef __linux__

std::atomic<bool> begun;

void stall_the_thread()
{
    begun = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

void stall_the_fiber()
{
    begun = true;
    MUST(weft_sleep(20000) == 0);
}

// One side starts the constructor, and plain threads and fibers then come for the static.
template <void (*work)(), bool by_thread> void share_with_threads()
{
    using Shared = Static<work>;
    begun = false;
    const weft_entry_t use_later = [](void *unused) {
        while (!begun) {
            std::this_thread::yield();
        }
        return Shared::use(unused);
    };
    std::thread threads[] = {std::thread(by_thread ? Shared::use : use_later, nullptr),
                             std::thread(use_later, nullptr)};
#if WEFT_PORT_MANY_VCPUS
    std::thread vcpu([&] { MUST(weft_run(use_later, nullptr, nullptr) == 0); });
#endif
    run_many(by_thread ? use_later : Shared::use);
    for (std::thread &thread : threads) {
        thread.join();
    }
#if WEFT_PORT_MANY_VCPUS
    vcpu.join();
#endif
    MUST(Shared::attempts == 1);
}

#if WEFT_PORT_MANY_VCPUS
void exceptions_follow_a_migration()
{
    static weft_vcpu_t away;
    static weft_sem_t opened = WEFT_SEM_INIT(0);
    std::thread other([] {
        const weft_entry_t hold_open = [](void *unused) {
            away = weft_vcpu_of(weft_self());
            MUST(weft_sem_give(&opened) == 0);
            wait_to_go_on();
            MUST(std::current_exception() == nullptr);
            return unused;
        };
        MUST(weft_run(hold_open, nullptr, nullptr) == 0);
    });
    MUST(weft_sem_take(&opened, WEFT_FOREVER) == 0);
    run_many([](void *arg) {
        try {
            try {
                throw int{*static_cast<int *>(arg)};
            } catch (...) {
                MUST(weft_migrate(weft_self(), away) == 0);
                weft_yield();
                throw;
            }
        } catch (int caught) {
            MUST(caught == *static_cast<int *>(arg));
        }
        return arg;
    });
    MUST(weft_sem_give(&go_on) == 0);
    other.join();
}
#endif

void what_only_this_port_has()
{
    share_with_threads<stall_the_thread, true>();
    share_with_threads<stall_the_fiber, false>();
#if WEFT_PORT_MANY_VCPUS
    if (WEFT_LIBC_STATE != 0) {
        exceptions_follow_a_migration();
    }
#endif
}

#else

// More fibers ask than there are spare records.
void exceptions_are_counted_with_no_heap_left()
{
    void *hoard = nullptr;
    for (size_t size = 1U << 24U; size >= sizeof hoard; size /= 2) {
        while (void *more = std::malloc(size)) {
            *static_cast<void **>(more) = hoard;
            hoard = more;
        }
    }
    run_many([](void *unused) {
        MUST(std::uncaught_exceptions() == 0);
        nap();
        return unused;
    });
    while (hoard != nullptr) {
        void *next = *static_cast<void **>(hoard);
        std::free(hoard);
        hoard = next;
    }
}

void what_only_this_port_has()
{
    exceptions_are_counted_with_no_heap_left();
}

#endif

void *test(void *unused)
{
    what_only_this_port_has();
    a_static_blocks_only_those_that_need_it();
    a_waiter_takes_over_from_a_constructor_that_throws();
    if (WEFT_LIBC_STATE != 0) {
        MUST(std::current_exception() == nullptr);
        exceptions_stay_with_their_fiber();
        exceptions_stay_with_their_fiber(); // on stacks that have been used
        exceptions_survive_preemption();
    }
    a_constructor_is_not_preempted();
    return Static<nothing>::use(unused);
}

void use_itself()
{
    Static<use_itself>::use(nullptr);
}

void *misbehave(void *how)
{
    if (std::strcmp(static_cast<char *>(how), "recursion") == 0) {
        use_itself();
    } else if (std::strcmp(static_cast<char *>(how), "callback") == 0) {
        const weft_timer_fn_t use = [](void *unused) -> uint64_t {
            Static<wait_to_go_on>::use(unused);
            return 0;
        };
        static weft_timer_t timer = WEFT_TIMER_INIT(use, nullptr);
        MUST(weft_timer_start(&timer, 100, false) == 0);
        Static<wait_to_go_on>::use(nullptr);
    }
    weft_yield();
    throw 0;
}

} // namespace

int main(int argc, char **argv)
{
    char *how = argc > 1 ? argv[1] : nullptr;
    Static<nothing>::use(nullptr);
    const weft_options_t options = pooled(false);
    try {
        throw 'm';
    } catch (char) {
        const std::exception_ptr mine = std::current_exception();
        try {
            MUST(weft_run(how != nullptr ? misbehave : test, how, &options) == 0);
        } catch (...) {
            return 0;
        }
        MUST(std::current_exception() == mine && Static<nothing>::attempts == 1);
    }
    return 0;
}
