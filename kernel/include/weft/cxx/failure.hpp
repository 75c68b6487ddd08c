// Private: the first exception that left a fiber or a group, until somebody takes it.
#ifndef WEFT_CXX_FAILURE_HPP
#define WEFT_CXX_FAILURE_HPP

#include <exception>
#include <new>
#include <utility>
#include <weft/critical.h>
#include <weft/cxx/base.hpp>

namespace weft
{
inline namespace WEFT_CXX_ABI
{
namespace detail
{

// Room for an object whose life is not that of what it lies in.
template <class T> union storage {
    WEFT_CXX_INLINE storage() noexcept
    {
    }
    storage(const storage &) = delete;
    storage &operator=(const storage &) = delete;
    WEFT_CXX_INLINE ~storage()
    {
    }

    T object;
};

#if WEFT_CXX_EXCEPTIONS

// The members of a group may throw on several vCPUs at once, so it changes in a critical section.
class failure
{
  public:
    WEFT_CXX_INLINE failure() noexcept = default;
    failure(const failure &) = delete;
    failure &operator=(const failure &) = delete;

    WEFT_CXX_INLINE ~failure()
    {
        if (WEFT_UNLIKELY(is_set_)) {
            abandon();
        }
    }

    // Returns false if `work` threw.
    template <class Work> WEFT_CXX_INLINE bool attempt(Work work) noexcept
    {
        try {
            work();
            return true;
        } catch (...) {
            keep_current();
            return false;
        }
    }

    WEFT_CXX_INLINE void rethrow()
    {
        if (WEFT_UNLIKELY(__atomic_load_n(&is_set_, __ATOMIC_RELAXED))) {
            take_and_throw();
        }
    }

  private:
    WEFT_NOINLINE void keep_current() noexcept
    {
        std::exception_ptr current = std::current_exception();
        const weft_critical_t earlier = weft_critical_enter();
        if (!is_set_) {
            ::new (static_cast<void *>(&exception_)) std::exception_ptr(std::move(current));
            __atomic_store_n(&is_set_, true, __ATOMIC_RELAXED);
        }
        weft_critical_leave(earlier);
    }

    std::exception_ptr take() noexcept
    {
        std::exception_ptr taken;
        const weft_critical_t earlier = weft_critical_enter();
        if (is_set_) {
            std::swap(exception_.object, taken);
            exception_.object.~exception_ptr();
            __atomic_store_n(&is_set_, false, __ATOMIC_RELAXED);
        }
        weft_critical_leave(earlier);
        return taken;
    }

    WEFT_NOINLINE void take_and_throw()
    {
        if (const std::exception_ptr taken = take()) {
            std::rethrow_exception(taken);
        }
    }

    // Nobody took it. That ends the program, unless another one is already reporting a failure.
    WEFT_NOINLINE void abandon() noexcept
    {
        try {
            take_and_throw();
        } catch (...) {
            if (std::uncaught_exceptions() == 0) {
                std::terminate(); // in a handler, so that it can name the exception
            }
        }
    }

    storage<std::exception_ptr> exception_; // it exists only while is_set_
    bool is_set_ = false;
};

#else

// NOLINTBEGIN(readability-convert-member-functions-to-static)
class failure
{
  public:
    template <class Work> WEFT_CXX_INLINE bool attempt(Work work) noexcept
    {
        work();
        return true;
    }

    WEFT_CXX_INLINE void rethrow() noexcept
    {
    }
};
// NOLINTEND(readability-convert-member-functions-to-static)

#endif

} // namespace detail
} // namespace WEFT_CXX_ABI
} // namespace weft

#endif
