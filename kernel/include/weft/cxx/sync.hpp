// Mutexes that fit std::lock_guard, std::unique_lock and std::scoped_lock; conditions; semaphores.
// All have constant initialisers, so a static one is ready before any constructor runs.
#ifndef WEFT_CXX_SYNC_HPP
#define WEFT_CXX_SYNC_HPP

#include <mutex>
#include <weft/cond.h>
#include <weft/cxx/time.hpp>
#include <weft/sem.h>

namespace weft
{

template <bool Recursive> class basic_mutex
{
  public:
    constexpr basic_mutex() noexcept
    {
        native_.recursive_ = Recursive;
    }
    basic_mutex(const basic_mutex &) = delete;
    basic_mutex &operator=(const basic_mutex &) = delete;

    // Cannot be interrupted.
    WEFT_CXX_INLINE void lock() noexcept
    {
        weft_mutex_lock(&native_);
    }

    WEFT_CXX_INLINE void unlock() noexcept
    {
        weft_mutex_unlock(&native_);
    }

    // 0, -ETIMEDOUT, or -code when interrupted.
    [[nodiscard]] WEFT_CXX_INLINE int lock_until(deadline until) noexcept
    {
        return weft_mutex_lock_until(&native_, until);
    }

    // The standard's forms of that, which give false for any failure.
    [[nodiscard]] WEFT_CXX_INLINE bool try_lock() noexcept
    {
        return lock_until(no_wait) == 0;
    }

    template <class Rep, class Period>
    [[nodiscard]] WEFT_CXX_INLINE bool try_lock_for(std::chrono::duration<Rep, Period> span)
    {
        return lock_until(span) == 0;
    }

    [[nodiscard]] WEFT_CXX_INLINE bool try_lock_until(deadline until) noexcept
    {
        return lock_until(until) == 0;
    }

    WEFT_CXX_INLINE weft_mutex_t *native_handle() noexcept
    {
        return &native_;
    }

  private:
    weft_mutex_t native_ = WEFT_MUTEX_INIT;
};

using mutex = basic_mutex<false>;
using recursive_mutex = basic_mutex<true>;

class condition
{
  public:
    constexpr condition() noexcept = default;
    condition(const condition &) = delete;
    condition &operator=(const condition &) = delete;

    // 0, -ETIMEDOUT, or -code when interrupted. The lock is held again whatever the result.
    template <class Mutex>
    [[nodiscard]] WEFT_CXX_INLINE int wait(std::unique_lock<Mutex> &lock,
                                           deadline until = forever) noexcept
    {
        return lock.owns_lock() ? weft_cond_wait(&native_, lock.mutex()->native_handle(), until)
                                : -WEFT_EPERM;
    }

    // 0 once ready() is true, or else the error of a wait.
    template <class Mutex, class Predicate>
    [[nodiscard]] int wait(std::unique_lock<Mutex> &lock, deadline until, Predicate ready)
    {
        while (!ready()) {
            if (const int error = wait(lock, until); error != 0) {
                return error == -WEFT_ETIMEDOUT && ready() ? 0 : error;
            }
        }
        return 0;
    }

    WEFT_CXX_INLINE void notify_one() noexcept
    {
        weft_cond_signal(&native_);
    }

    WEFT_CXX_INLINE void notify_all() noexcept
    {
        weft_cond_broadcast(&native_);
    }

    WEFT_CXX_INLINE weft_cond_t *native_handle() noexcept
    {
        return &native_;
    }

  private:
    weft_cond_t native_ = WEFT_COND_INIT;
};

class semaphore
{
  public:
    constexpr explicit semaphore(std::uint32_t count = 0) noexcept : native_ WEFT_SEM_INIT(count)
    {
    }
    semaphore(const semaphore &) = delete;
    semaphore &operator=(const semaphore &) = delete;

    // -EOVERFLOW at UINT32_MAX permits.
    WEFT_CXX_INLINE int give() noexcept
    {
        return weft_sem_give(&native_);
    }

    // 0, -ETIMEDOUT, or -code when interrupted.
    [[nodiscard]] WEFT_CXX_INLINE int take(deadline until = forever) noexcept
    {
        return weft_sem_take(&native_, until);
    }

    WEFT_CXX_INLINE weft_sem_t *native_handle() noexcept
    {
        return &native_;
    }

  private:
    weft_sem_t native_;
};

} // namespace weft

#endif
