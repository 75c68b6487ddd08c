// weft_options_t for a language without designated initialisers:
//   weft::options().name("probe").pool(pool).priority(1)
#ifndef WEFT_CXX_OPTIONS_HPP
#define WEFT_CXX_OPTIONS_HPP

#include <cstddef>
#include <cstdint>
#include <weft/cxx/base.hpp>
#include <weft/fiber.h>

namespace weft
{

// Each setter returns a changed copy, so one set of options can be the base of others.
class [[nodiscard]] options
{
  public:
    constexpr options() noexcept = default;

    // Its `joinable` and `arg_size` are ignored: the call that spawns decides those.
    WEFT_CXX_INLINE constexpr options(const weft_options_t &native) noexcept : native_(native)
    {
    }

    // Not copied: it must outlive the fiber.
    WEFT_CXX_INLINE constexpr options name(const char *text) const noexcept
    {
        options changed = *this;
        changed.native_.name = text;
        return changed;
    }

    WEFT_CXX_INLINE constexpr options stack(void *memory, std::size_t size) const noexcept
    {
        options changed = stack_size(size);
        changed.native_.stack = memory;
        return changed;
    }

    // One from WEFT_STACK.
    template <std::size_t Size>
    WEFT_CXX_INLINE constexpr options stack(char (&memory)[Size]) const noexcept
    {
        return stack(memory, Size);
    }

    // The usable bytes wanted from a pool.
    WEFT_CXX_INLINE constexpr options stack_size(std::size_t bytes) const noexcept
    {
        options changed = *this;
        changed.native_.stack_size = bytes;
        return changed;
    }

    WEFT_CXX_INLINE constexpr options pool(weft_stack_pool_t &stacks) const noexcept
    {
        options changed = *this;
        changed.native_.pool = &stacks;
        return changed;
    }

    // A number beyond the field must not wrap into a priority, so it stays one that spawn refuses.
    WEFT_CXX_INLINE constexpr options priority(int level) const noexcept
    {
        options changed = *this;
        changed.native_.priority =
            static_cast<std::int8_t>(level >= INT8_MIN && level <= INT8_MAX ? level : INT8_MAX);
        return changed;
    }

    [[nodiscard]] WEFT_CXX_INLINE constexpr weft_options_t
    native(bool joinable = false, std::size_t arg_size = 0) const noexcept
    {
        return {native_.name,     native_.stack, native_.stack_size, native_.pool, arg_size,
                native_.priority, joinable};
    }

  private:
    weft_options_t native_{};
};

} // namespace weft

#endif
