// Fibers from any callable. It and its arguments are moved or copied onto the new stack, as
// std::thread takes them, and the fiber destroys them there. A spawn that gives an error has not
// touched them.
#ifndef WEFT_CXX_FIBER_HPP
#define WEFT_CXX_FIBER_HPP

#include <weft/cxx/call.hpp>
#include <weft/cxx/failure.hpp>
#include <weft/cxx/time.hpp>

namespace weft
{
inline namespace WEFT_CXX_ABI
{

template <class T> class fiber;

namespace detail
{

// It lies above the fiber's frames, and the stack is kept until the handle has emptied it.
template <class T> struct outcome {
    using value_t = std::conditional_t<std::is_void_v<T>, char, T>;
    storage<value_t> value;
    bool has_value = false;
    failure thrown;
};

template <class T, class Call> struct joinable_task {
    template <class... Parts> WEFT_CXX_INLINE explicit joinable_task(Parts &&...parts)
    {
        ::new (static_cast<void *>(&work)) Call(std::in_place, std::forward<Parts>(parts)...);
    }

    // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
    outcome<T> result;
    storage<Call> work;
    // NOLINTEND(misc-non-private-member-variables-in-classes)
};

// NOLINTNEXTLINE(bugprone-exception-escape): `attempt` catches what `work` throws
template <class T, class Call> void *enter_joinable(void *arg) noexcept
{
    auto &task = *static_cast<joinable_task<T, Call> *>(arg);
    const destroy_at_end<Call> parts{task.work.object};
    const auto work = [&task] {
        if constexpr (std::is_void_v<T>) {
            task.work.object();
        } else {
            ::new (static_cast<void *>(&task.result.value)) T(task.work.object());
        }
    };
    task.result.has_value = task.result.thrown.attempt(work);
    return nullptr;
}

// NOLINTNEXTLINE(bugprone-exception-escape): with nobody to take it, it must end the program
template <class Call> void *enter_detached(void *arg) noexcept
{
    const destroy_at_end<Call> parts{*static_cast<Call *>(arg)};
    static_cast<void>(parts.object());
    return nullptr;
}

template <class... Parts>
WEFT_CXX_INLINE fiber<result_of<Parts...>> spawn_joinable(const options &how, Parts &&...parts);

} // namespace detail

// Owns a fiber that returns T. One that is dropped shuts its fiber down and joins it.
template <class T = void> class [[nodiscard]] fiber
{
  public:
    constexpr fiber() noexcept = default;

    WEFT_CXX_INLINE fiber(fiber &&other) noexcept
        : native_(std::exchange(other.native_, {})), outcome_(other.outcome_),
          error_(std::exchange(other.error_, -WEFT_ESRCH))
    {
    }

    WEFT_CXX_INLINE fiber &operator=(fiber &&other) noexcept
    {
        fiber earlier(std::move(other));
        std::swap(native_, earlier.native_);
        std::swap(outcome_, earlier.outcome_);
        std::swap(error_, earlier.error_);
        return *this;
    }

    WEFT_CXX_INLINE ~fiber()
    {
        if (error_ == 0) {
            drop(native_, outcome_);
        }
    }

    // 0 while it owns a fiber; otherwise the error of the spawn, or -ESRCH.
    [[nodiscard]] WEFT_CXX_INLINE int error() const noexcept
    {
        return error_;
    }

    WEFT_CXX_INLINE explicit operator bool() const noexcept
    {
        return error_ == 0;
    }

    // Returns the fiber's result, or throws its exception, and frees its stack. It cannot be
    // interrupted. If moving the result throws, the handle still has it.
    WEFT_CXX_INLINE T join()
    {
        if (WEFT_UNLIKELY(error_ != 0)) {
            weft_panic("join of a handle with no fiber");
        }
        if constexpr (detail::fits_word<T>()) {
            if (outcome_ == nullptr) {
                return join_by_word();
            }
        }
        require(weft_await(native_));
        if (WEFT_UNLIKELY(!outcome_->has_value)) {
            fail();
        }
        if constexpr (std::is_void_v<T>) {
            release();
        } else {
            return take_value();
        }
    }

    // 0 once the fiber has ended, after which join does not block. -ETIMEDOUT, -code when
    // interrupted, or -ESRCH with no fiber.
    [[nodiscard]] WEFT_CXX_INLINE int wait(deadline until = forever) noexcept
    {
        return weft_await_until(native_, until);
    }

    // From now on, every interruptible wait of the fiber that would block gives -ECANCELED.
    WEFT_CXX_INLINE int shutdown() noexcept
    {
        return weft_shutdown(native_, true);
    }

    // For any C call but those that join or detach.
    [[nodiscard]] WEFT_CXX_INLINE weft_fiber_t native_handle() const noexcept
    {
        return native_;
    }

  private:
    using outcome_t = detail::outcome<T>;

    template <class... Parts>
    friend fiber<detail::result_of<Parts...>> detail::spawn_joinable(const options &how,
                                                                     Parts &&...parts);

    WEFT_CXX_INLINE explicit fiber(int error) noexcept : error_(error)
    {
    }

    WEFT_CXX_INLINE fiber(weft_fiber_t native, outcome_t *outcome) noexcept
        : native_(native), outcome_(outcome), error_(0)
    {
    }

    WEFT_CXX_INLINE static void require(int error) noexcept
    {
        if (WEFT_UNLIKELY(error != 0)) {
            weft_panic("a handle cannot join its fiber from here");
        }
    }

    WEFT_CXX_INLINE T join_by_word() noexcept
    {
        error_ = -WEFT_ESRCH;
        if constexpr (std::is_void_v<T>) {
            require(weft_join(std::exchange(native_, {}), nullptr));
        } else {
            void *word;
            require(weft_join(std::exchange(native_, {}), &word));
            return detail::from_word<T>(word);
        }
    }

    WEFT_CXX_INLINE T take_value()
    {
        T value(std::move(outcome_->value.object));
        release();
        return value;
    }

    [[noreturn]] WEFT_CXX_INLINE void fail()
    {
        const fiber dropped_once_thrown(std::move(*this));
        dropped_once_thrown.outcome_->thrown.rethrow();
        weft_panic("join of a fiber that called weft_exit");
    }

    WEFT_CXX_INLINE void release() noexcept
    {
        error_ = -WEFT_ESRCH;
        free_stack(std::exchange(native_, {}), outcome_);
    }

    WEFT_CXX_INLINE static void free_stack(weft_fiber_t ended, outcome_t *outcome) noexcept
    {
        if constexpr (!std::is_void_v<T>) {
            if (outcome->has_value) {
                outcome->value.object.~T();
            }
        }
        outcome->~outcome_t();
        weft_set_joinable(ended, false);
    }

    WEFT_NOINLINE static void drop(weft_fiber_t native, outcome_t *outcome) noexcept
    {
        require(weft_in_fiber() ? weft_shutdown(native, true) : 0);
        require(weft_in_fiber() ? weft_await(native) : weft_await_until(native, no_wait));
        if (outcome != nullptr) {
            free_stack(native, outcome);
        } else {
            weft_set_joinable(native, false);
        }
    }

    weft_fiber_t native_{};
    outcome_t *outcome_ = nullptr; // none if the result is the word that weft_join gives
    int error_ = -WEFT_ESRCH;
};

template <class... Parts>
WEFT_CXX_INLINE fiber<detail::result_of<Parts...>> detail::spawn_joinable(const options &how,
                                                                          Parts &&...parts)
{
    using result_t = result_of<Parts...>;
    weft_fiber_t native;
    if constexpr (goes_as_bytes<Parts...> && fits_word<result_t>() && !may_throw<Parts...>) {
        const int error = spawn_plain<!std::is_void_v<result_t>>(nullptr, &native, how,
                                                                 std::forward<Parts>(parts)...);
        return error == 0 ? fiber<result_t>(native, nullptr) : fiber<result_t>(error);
    } else {
        using work_t = call<Parts...>;
        using task_t = joinable_task<result_t, work_t>;
        task_t *task = nullptr;
        const int error = spawn_in_place<task_t, enter_joinable<result_t, work_t>>(
            nullptr, &native, &task, how, std::forward<Parts>(parts)...);
        return error == 0 ? fiber<result_t>(native, &task->result) : fiber<result_t>(error);
    }
}

// The handle is false if the spawn failed. An exception from copying an argument comes out here.
template <class Function, class... Args>
WEFT_CXX_INLINE fiber<detail::result_of<Function, Args...>>
spawn(const options &how, Function &&function, Args &&...args)
{
    return detail::spawn_joinable(how, std::forward<Function>(function),
                                  std::forward<Args>(args)...);
}

template <class Function, class... Args, class = detail::unless_options<Function>>
WEFT_CXX_INLINE fiber<detail::result_of<Function, Args...>> spawn(Function &&function,
                                                                  Args &&...args)
{
    return detail::spawn_joinable(options(), std::forward<Function>(function),
                                  std::forward<Args>(args)...);
}

// With no handle: the result is dropped, and an exception calls std::terminate.
template <class Function, class... Args>
[[nodiscard]] WEFT_CXX_INLINE int spawn_detached(const options &how, Function &&function,
                                                 Args &&...args)
{
    if constexpr (detail::goes_as_bytes<Function, Args...>) {
        return detail::spawn_plain<false>(nullptr, nullptr, how, std::forward<Function>(function),
                                          std::forward<Args>(args)...);
    } else {
        using work_t = detail::call<Function, Args...>;
        return detail::spawn_in_place<work_t, detail::enter_detached<work_t>>(
            nullptr, nullptr, nullptr, how, std::in_place, std::forward<Function>(function),
            std::forward<Args>(args)...);
    }
}

template <class Function, class... Args, class = detail::unless_options<Function>>
[[nodiscard]] WEFT_CXX_INLINE int spawn_detached(Function &&function, Args &&...args)
{
    return spawn_detached(options(), std::forward<Function>(function), std::forward<Args>(args)...);
}

// weft_run. The caller outlasts the first fiber, so nothing is copied.
template <class Function, class... Args>
[[nodiscard]] int run(const options &how, Function &&function, Args &&...args) noexcept
{
    static_assert(std::is_void_v<std::invoke_result_t<Function, Args...>>,
                  "weft::run returns its own error, so the first fiber must return void");
    auto first = [&] {
        std::invoke(std::forward<Function>(function), std::forward<Args>(args)...);
    };
    // NOLINTNEXTLINE(bugprone-exception-escape): with nobody to take it, it must end the program
    const auto enter = [](void *arg) noexcept -> void * {
        (*static_cast<decltype(first) *>(arg))();
        return nullptr;
    };
    const weft_options_t native = how.native();
    return weft_run(enter, &first, &native);
}

template <class Function, class... Args, class = detail::unless_options<Function>>
[[nodiscard]] int run(Function &&function, Args &&...args) noexcept
{
    return run(options(), std::forward<Function>(function), std::forward<Args>(args)...);
}

} // namespace WEFT_CXX_ABI
} // namespace weft

#endif
