// A group of fibers that do not outlive its scope. Declare it after whatever they use.
#ifndef WEFT_CXX_GROUP_HPP
#define WEFT_CXX_GROUP_HPP

#include <weft/cxx/fiber.hpp>
#include <weft/group.h>

namespace weft
{
inline namespace WEFT_CXX_ABI
{

// The first exception that leaves a member shuts the group down, and comes out of join or wait.
class group
{
  public:
    group() noexcept = default;
    group(const group &) = delete;
    group &operator=(const group &) = delete;

    // Shuts the members down, and joins them.
    WEFT_CXX_INLINE ~group()
    {
        if (weft_group_count(&native_) != 0) {
            shutdown();
            join_members();
        }
    }

    // As weft::spawn_detached.
    template <class Function, class... Args>
    [[nodiscard]] WEFT_CXX_INLINE int spawn(const options &how, Function &&function, Args &&...args)
    {
        if constexpr (detail::goes_as_bytes<Function, Args...> &&
                      !detail::may_throw<Function, Args...>) {
            return detail::spawn_plain<false>(&native_, nullptr, how,
                                              std::forward<Function>(function),
                                              std::forward<Args>(args)...);
        } else {
            using work_t = detail::call<Function, Args...>;
            return detail::spawn_in_place<member<work_t>, member<work_t>::enter>(
                &native_, nullptr, nullptr, how, *this, std::forward<Function>(function),
                std::forward<Args>(args)...);
        }
    }

    template <class Function, class... Args, class = detail::unless_options<Function>>
    [[nodiscard]] WEFT_CXX_INLINE int spawn(Function &&function, Args &&...args)
    {
        return spawn(options(), std::forward<Function>(function), std::forward<Args>(args)...);
    }

    // Waits until there is no member. It cannot be interrupted.
    WEFT_CXX_INLINE void join()
    {
        join_members();
        thrown_.rethrow();
    }

    // The same, or -ETIMEDOUT, -code when interrupted, or -EDEADLK for a member.
    [[nodiscard]] WEFT_CXX_INLINE int wait(deadline until = forever)
    {
        const int error = weft_group_wait(&native_, until);
        if (error == 0) {
            thrown_.rethrow();
        }
        return error;
    }

    // Shuts down every member, and every later one.
    WEFT_CXX_INLINE void shutdown() noexcept
    {
        weft_group_shutdown(&native_);
    }

    [[nodiscard]] WEFT_CXX_INLINE std::size_t count() noexcept
    {
        return weft_group_count(&native_);
    }

    WEFT_CXX_INLINE weft_group_t *native_handle() noexcept
    {
        return &native_;
    }

  private:
    template <class Call> class member
    {
      public:
        template <class... Parts>
        WEFT_CXX_INLINE explicit member(group &owner, Parts &&...parts)
            : owner_(owner), work_(std::in_place, std::forward<Parts>(parts)...)
        {
        }

        static void *enter(void *arg) noexcept
        {
            member &self = *static_cast<member *>(arg);
            const detail::destroy_at_end<member> parts{self};
            if (!self.owner_.thrown_.attempt([&self] { static_cast<void>(self.work_()); })) {
                self.owner_.shutdown();
            }
            return nullptr;
        }

      private:
        group &owner_;
        Call work_;
    };

    WEFT_CXX_INLINE void join_members() noexcept
    {
        if (WEFT_UNLIKELY(weft_group_join(&native_) != 0)) {
            weft_panic("a group cannot join its members from here");
        }
    }

    weft_group_t native_ = WEFT_GROUP_INIT;
    detail::failure thrown_;
};

} // namespace WEFT_CXX_ABI
} // namespace weft

#endif
