// Weft's clock, and deadlines from std::chrono. A conversion rounds up, so that no wait ends early,
// and saturates, so that no duration is too long.
#ifndef WEFT_CXX_TIME_HPP
#define WEFT_CXX_TIME_HPP

#include <chrono>
#include <cstdint>
#include <ratio>
#include <type_traits>
#include <weft/cxx/base.hpp>
#include <weft/time.h>

namespace weft
{

struct clock {
    using rep = std::int64_t;
    using period = std::micro;
    using duration = std::chrono::duration<rep, period>;
    using time_point = std::chrono::time_point<clock>;
    static constexpr bool is_steady = true;

    WEFT_CXX_INLINE static time_point now() noexcept
    {
        return time_point(duration(static_cast<rep>(weft_now())));
    }
};

namespace time_detail
{

// From here on, weft_after gives WEFT_FOREVER.
inline constexpr std::int64_t endless_us = std::int64_t{1} << 62;

// NaN counts as the distant past.
template <class Scale> WEFT_CXX_INLINE constexpr std::int64_t scale_real(long double count) noexcept
{
    const long double us = count * Scale::num / Scale::den;
    if (us >= endless_us) {
        return endless_us;
    }
    if (us > -endless_us) {
        const auto whole = static_cast<std::int64_t>(us);
        return static_cast<long double>(whole) < us ? whole + 1 : whole;
    }
    return -endless_us;
}

// It divides first, so that no product overflows.
template <class Scale, class Wide>
WEFT_CXX_INLINE constexpr std::int64_t scale_integer(Wide count) noexcept
{
    static_assert(Scale::den - 1 <= INT64_MAX / Scale::num, "this period needs a floating count");
    constexpr Wide most = endless_us / Scale::num;
    const Wide whole = count / Scale::den;
    if (whole > most) {
        return endless_us;
    }
    if constexpr (static_cast<Wide>(-1) < Wide{1}) {
        if (whole < -most) {
            return -endless_us;
        }
    }
    const std::int64_t rest = static_cast<std::int64_t>(count % Scale::den) * Scale::num;
    return static_cast<std::int64_t>(whole) * Scale::num + rest / Scale::den +
           (rest % Scale::den > 0 ? 1 : 0);
}

// Microseconds, rounded up. Beyond endless_us either way, only the sign is right.
template <class Rep, class Period>
WEFT_CXX_INLINE constexpr std::int64_t ceil_us(std::chrono::duration<Rep, Period> span) noexcept
{
    using scale = std::ratio_divide<Period, std::micro>;
    if constexpr (std::chrono::treat_as_floating_point_v<Rep>) {
        return scale_real<scale>(span.count());
    } else {
        return scale_integer<scale, std::common_type_t<Rep, std::int64_t>>(span.count());
    }
}

} // namespace time_detail

// The end of a wait. Any call that takes one also takes what it is made from.
class deadline
{
  public:
    WEFT_CXX_INLINE constexpr deadline(weft_deadline_t native) noexcept : native_(native)
    {
    }

    // From now. Zero or less does not wait.
    template <class Rep, class Period>
    WEFT_CXX_INLINE deadline(std::chrono::duration<Rep, Period> span) noexcept
        : native_(weft_after(clamp(time_detail::ceil_us(span))))
    {
    }

    // Another clock is read once, here, so the deadline does not follow it if it is set.
    template <class Clock, class Duration>
    WEFT_CXX_INLINE deadline(std::chrono::time_point<Clock, Duration> moment)
        : native_(at<Clock>(time_detail::ceil_us(moment.time_since_epoch())))
    {
    }

    // For the C calls.
    WEFT_CXX_INLINE constexpr operator weft_deadline_t() const noexcept
    {
        return native_;
    }

  private:
    WEFT_CXX_INLINE static std::uint64_t clamp(std::int64_t us) noexcept
    {
        return us > 0 ? static_cast<std::uint64_t>(us) : 0;
    }

    template <class Clock> WEFT_CXX_INLINE static weft_deadline_t at(std::int64_t us)
    {
        if (us >= time_detail::endless_us) {
            return WEFT_FOREVER;
        }
        if constexpr (std::is_same_v<Clock, clock>) {
            return weft_at(clamp(us));
        } else {
            const std::int64_t now = time_detail::ceil_us(Clock::now().time_since_epoch());
            // One more, since the present was rounded up too.
            return weft_after(us >= now ? static_cast<std::uint64_t>(us - now) + 1U : 0);
        }
    }

    weft_deadline_t native_;
};

inline constexpr deadline no_wait = WEFT_NO_WAIT;
inline constexpr deadline forever = WEFT_FOREVER;

// 0, never early, or -code when interrupted. A duration of zero or less yields.
WEFT_CXX_INLINE int sleep(deadline until) noexcept
{
    return weft_sleep_until(until);
}

} // namespace weft

#endif
