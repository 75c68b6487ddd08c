// Private: the first exception that left a fiber or a group, until somebody takes it.
#ifndef WEFT_CXX_FAILURE_HPP
#define WEFT_CXX_FAILURE_HPP

#include <exception>
#include <utility>
#include <weft/critical.h>
#include <weft/cxx/base.hpp>

namespace weft
{
inline namespace WEFT_CXX_ABI
{
namespace detail
{

#if WEFT_CXX_EXCEPTIONS

// The members of a group may throw on several vCPUs at once, so it changes in a critical section.
class failure
{
  public:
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

    // Nobody took it. That ends the program, unless another one is already reporting a failure.
    WEFT_CXX_INLINE void abandon() noexcept
    {
        if (WEFT_UNLIKELY(is_set_) && std::uncaught_exceptions() == 0) {
            try {
                take_and_throw();
            } catch (...) {
                std::terminate(); // in a handler, so that it can name the exception
            }
        }
    }

  private:
    WEFT_NOINLINE void keep_current() noexcept
    {
        std::exception_ptr current = std::current_exception();
        const weft_critical_t earlier = weft_critical_enter();
        if (!exception_) {
            std::swap(exception_, current);
            __atomic_store_n(&is_set_, true, __ATOMIC_RELAXED);
        }
        weft_critical_leave(earlier);
    }

    WEFT_NOINLINE void take_and_throw()
    {
        std::exception_ptr taken;
        const weft_critical_t earlier = weft_critical_enter();
        std::swap(exception_, taken);
        __atomic_store_n(&is_set_, false, __ATOMIC_RELAXED);
        weft_critical_leave(earlier);
        if (taken) {
            std::rethrow_exception(taken);
        }
    }

    std::exception_ptr exception_;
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

    WEFT_CXX_INLINE void abandon() noexcept
    {
    }
};
// NOLINTEND(readability-convert-member-functions-to-static)

#endif

} // namespace detail
} // namespace WEFT_CXX_ABI
} // namespace weft

#endif
