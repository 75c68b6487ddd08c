// Private: a callable with its arguments, and how that gets onto a new stack.
#ifndef WEFT_CXX_CALL_HPP
#define WEFT_CXX_CALL_HPP

#include <cstddef>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>
#include <weft/cxx/options.hpp>
#include <weft/draft.h>

namespace weft
{
inline namespace WEFT_CXX_ABI
{
namespace detail
{

// Below, each `Part` is the callable or an argument, as a forwarding reference deduces it.

template <class... Parts>
using result_of = std::decay_t<typename std::invoke_result<std::decay_t<Parts>...>::type>;

template <class Function>
using unless_options = std::enable_if_t<!std::is_convertible_v<Function, options>>;

// The parts are built in this order, so that a copy that throws has not yet emptied any source.
enum class stage { copy_may_throw, move_may_throw, cannot_throw };

template <class Part>
inline constexpr stage stage_of =
    std::is_nothrow_constructible_v<std::decay_t<Part>, Part>   ? stage::cannot_throw
    : std::is_lvalue_reference_v<Part> || std::is_const_v<Part> ? stage::copy_may_throw
                                                                : stage::move_may_throw;

// Each part has a slot in every stage, and fills one.
template <std::size_t Index, class Part, stage Stage, bool Filled = stage_of<Part> == Stage>
struct slot {
    WEFT_CXX_INLINE slot(std::in_place_t /*tag*/, Part && /*part*/) noexcept
    {
    }
};

template <std::size_t Index, class Part, stage Stage> class slot<Index, Part, Stage, true>
{
  public:
    WEFT_CXX_INLINE slot(std::in_place_t /*tag*/, Part &&part) : value_(std::forward<Part>(part))
    {
    }

    WEFT_CXX_INLINE std::decay_t<Part> &&take() noexcept
    {
        return std::move(value_);
    }

  private:
    std::decay_t<Part> value_;
};

template <class Indices, class... Parts> struct indexed_call;

template <std::size_t... Index, class... Parts>
struct indexed_call<std::index_sequence<Index...>, Parts...>
    : slot<Index, Parts, stage::copy_may_throw>...,
      slot<Index, Parts, stage::move_may_throw>...,
      slot<Index, Parts, stage::cannot_throw>... {
    WEFT_CXX_INLINE explicit indexed_call(std::in_place_t tag, Parts &&...parts)
        : slot<Index, Parts, stage::copy_may_throw>(tag, std::forward<Parts>(parts))...,
          slot<Index, Parts, stage::move_may_throw>(tag, std::forward<Parts>(parts))...,
          slot<Index, Parts, stage::cannot_throw>(tag, std::forward<Parts>(parts))...
    {
    }

    // A reference that is returned may lead to a part, so it is copied while they exist.
    WEFT_CXX_INLINE result_of<Parts...> operator()()
    {
        return std::invoke(static_cast<slot<Index, Parts, stage_of<Parts>> &>(*this).take()...);
    }
};

template <class... Parts> using call = indexed_call<std::index_sequence_for<Parts...>, Parts...>;

template <class T>
inline constexpr bool is_plain = (std::is_trivially_copyable_v<T> &&
                                  std::is_trivially_move_constructible_v<T>);

template <class T> constexpr bool fits_word() noexcept
{
    if constexpr (std::is_void_v<T>) {
        return true;
    } else {
        return is_plain<T> && sizeof(T) <= sizeof(void *);
    }
}

// weft_spawn can copy such a call itself. It is first built on the caller's stack, so it is small.
template <class... Parts>
inline constexpr bool
    goes_as_bytes = (std::is_trivially_constructible_v<std::decay_t<Parts>, Parts> && ...) &&
                    is_plain<call<Parts...>> && sizeof(call<Parts...>) <= 64 &&
                    alignof(call<Parts...>) <= 8;

template <class T> WEFT_CXX_INLINE void *to_word(const T &value) noexcept
{
    void *word = nullptr;
    __builtin_memcpy(&word, __builtin_addressof(value), sizeof(T));
    return word;
}

template <class T> WEFT_CXX_INLINE T from_word(void *word) noexcept
{
    alignas(T) unsigned char bytes[sizeof(T)];
    __builtin_memcpy(bytes, &word, sizeof(T));
    return std::move(*reinterpret_cast<T *>(bytes));
}

template <class T> struct destroy_at_end {
    T &object; // NOLINT(misc-non-private-member-variables-in-classes)

    WEFT_CXX_INLINE ~destroy_at_end()
    {
        object.~T();
    }
};

// Gives the stack back if a constructor throws. The C calls never see its address, so it vanishes
// where nothing can throw.
class discard_unless_built
{
  public:
    WEFT_CXX_INLINE explicit discard_unless_built(weft_draft_t &draft) noexcept : draft_(&draft)
    {
    }
    discard_unless_built(const discard_unless_built &) = delete;
    discard_unless_built &operator=(const discard_unless_built &) = delete;

    WEFT_CXX_INLINE ~discard_unless_built()
    {
        if (draft_ != nullptr) {
            weft_draft_discard(draft_);
        }
    }

    WEFT_CXX_INLINE void built() noexcept
    {
        draft_ = nullptr;
    }

  private:
    weft_draft_t *draft_;
};

// Builds a Task from `inputs` at the top of a new stack, and starts Enter with it. `group` is a
// pointer, or nullptr for none. `out` and `built`, for the handle and the task, may be null.
template <class Task, weft_entry_t Enter, class Group, class... Inputs>
WEFT_CXX_INLINE int spawn_in_place(Group group, weft_fiber_t *out, Task **built, const options &how,
                                   Inputs &&...inputs)
{
    const weft_options_t native = how.native(out != nullptr);
    weft_draft_t draft;
    if (const int error = weft_draft_open(&draft, sizeof(Task), alignof(Task), &native);
        WEFT_UNLIKELY(error != 0)) {
        return error;
    }
    discard_unless_built stack(draft);
    Task *task = ::new (draft.arg) Task(std::forward<Inputs>(inputs)...);
    stack.built();
    if (built != nullptr) {
        *built = task;
    }
    if constexpr (std::is_null_pointer_v<Group>) {
        weft_draft_start(&draft, out, Enter);
    } else {
        weft_draft_start_in(&draft, group, out, Enter);
    }
    return 0;
}

template <class Call> WEFT_CXX_INLINE void *run_for_word(Call &work, std::true_type /*wanted*/)
{
    return to_word(work());
}

template <class Call> WEFT_CXX_INLINE void *run_for_word(Call &work, std::false_type /*wanted*/)
{
    static_cast<void>(work());
    return nullptr;
}

// NOLINTNEXTLINE(bugprone-exception-escape): with nobody to take it, it must end the program
template <class Call, bool WantsResult> void *enter_plain(void *arg) noexcept
{
    if constexpr (fits_word<Call>()) {
        Call work = from_word<Call>(arg);
        return run_for_word(work, std::bool_constant<WantsResult>());
    } else {
        return run_for_word(*static_cast<Call *>(arg), std::bool_constant<WantsResult>());
    }
}

// As a C program would: in the argument itself, or else by arg_size.
template <bool WantsResult, class Group, class... Parts>
WEFT_CXX_INLINE int spawn_plain(Group group, weft_fiber_t *out, const options &how,
                                Parts &&...parts) noexcept
{
    using work_t = call<Parts...>;
    work_t work(std::in_place, std::forward<Parts>(parts)...);
    void *arg = &work;
    if constexpr (sizeof...(Parts) == 1 && (std::is_empty_v<std::decay_t<Parts>> && ...)) {
        arg = nullptr;
    } else if constexpr (fits_word<work_t>()) {
        arg = to_word(work);
    }
    const weft_options_t native = how.native(out != nullptr, fits_word<work_t>() ? 0 : sizeof work);
    if constexpr (std::is_null_pointer_v<Group>) {
        return weft_spawn(out, enter_plain<work_t, WantsResult>, arg, &native);
    } else {
        return weft_group_spawn(group, out, enter_plain<work_t, WantsResult>, arg, &native);
    }
}

// Whether an exception can leave the call, or the copy of its result.
template <class... Parts>
inline constexpr bool may_throw =
    WEFT_CXX_EXCEPTIONS != 0 &&
    !std::is_nothrow_invocable_r<result_of<Parts...>, std::decay_t<Parts>...>::value;

} // namespace detail
} // namespace WEFT_CXX_ABI
} // namespace weft

#endif
