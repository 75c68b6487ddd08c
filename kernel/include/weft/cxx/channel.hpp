// A channel of one type, with its buffer inside. <weft/chan.h> has the rules.
#ifndef WEFT_CXX_CHANNEL_HPP
#define WEFT_CXX_CHANNEL_HPP

#include <cstddef>
#include <type_traits>
#include <weft/chan.h>
#include <weft/cxx/time.hpp>

namespace weft
{

template <class T, std::size_t Capacity = 0> class channel
{
    static_assert(std::is_trivially_copyable_v<T>,
                  "a channel copies bytes, so its items must be trivially copyable");
    static_assert(std::is_array_v<T> || std::is_copy_constructible_v<T>,
                  "a channel copies its items, so they must be copyable");
    static_assert(std::is_same_v<T, std::remove_cv_t<T>>, "items cannot be const or volatile");
    static_assert(Capacity <= PTRDIFF_MAX / sizeof(T), "the buffer is too large");

  public:
    // Not constexpr, which would put an image of the whole buffer in flash.
    channel() noexcept
    {
        weft_chan_init(&native_, buffer_, sizeof(T), Capacity);
    }
    channel(const channel &) = delete;
    channel &operator=(const channel &) = delete;

    // 0, -ETIMEDOUT, -EPIPE, or -code when interrupted. A call that fails moves nothing.
    [[nodiscard]] WEFT_CXX_INLINE int send(const T &item, deadline until = forever) noexcept
    {
        return transfer(const_cast<T &>(item), until, true);
    }

    [[nodiscard]] WEFT_CXX_INLINE int recv(T &item, deadline until = forever) noexcept
    {
        return transfer(item, until, false);
    }

    WEFT_CXX_INLINE void close() noexcept
    {
        weft_chan_close(&native_);
    }

    [[nodiscard]] WEFT_CXX_INLINE std::size_t count() noexcept
    {
        return weft_chan_count(&native_);
    }

    WEFT_CXX_INLINE weft_chan_t *native_handle() noexcept
    {
        return &native_;
    }

  private:
    // The type gives the size that the C calls must guess.
    WEFT_CXX_INLINE int transfer(T &item, deadline until, bool sending) noexcept
    {
        return weft_chan_transfer_(&native_, __builtin_addressof(item), sizeof(T), sizeof(T), until,
                                   sending);
    }

    weft_chan_t native_;
    alignas(void *) unsigned char buffer_[Capacity != 0 ? Capacity * sizeof(T) : 1];
};

} // namespace weft

#endif
