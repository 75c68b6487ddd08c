// C++ exceptions in fibers. The record of those that are being handled belongs to the thread.
#include <cstdlib>
#include <exception>
#include <weft.h>

namespace
{

int destroyed;

void must(bool condition)
{
    if (!condition) {
        std::abort();
    }
}

struct Tracked {
    ~Tracked()
    {
        destroyed++;
    }
};

void throw_after_a_switch(void *value)
{
    const Tracked tracked;
    weft_yield();
    throw *static_cast<int *>(value);
}

// The way to switch before a rethrow: keep the exception, and leave the catch block first.
void *rethrow_after_a_switch(void *value)
{
    std::exception_ptr kept;
    try {
        throw_after_a_switch(value);
    } catch (...) {
        kept = std::current_exception();
    }
    weft_yield();
    try {
        std::rethrow_exception(kept);
    } catch (int caught) {
        must(caught == *static_cast<int *>(value));
    }
    return nullptr;
}

void *see_the_exception_of_another(void *unused)
{
    must(std::current_exception() != nullptr);
    return unused;
}

void *start(void *unused)
{
    static int values[] = {1, 2};
    for (int &value : values) {
        must(weft_spawn(nullptr, rethrow_after_a_switch, &value, nullptr) == 0);
    }
    must(weft_sleep(1000) == 0);
    try {
        throw 3;
    } catch (int) {
        must(weft_spawn(nullptr, see_the_exception_of_another, nullptr, nullptr) == 0);
        weft_yield();
    }
    return unused;
}

void *let_one_escape(void *value)
{
    throw_after_a_switch(value);
    return nullptr;
}

} // namespace

// With an argument, an exception escapes a fiber, which must end the program.
int main(int argc, char ** /*argv*/)
{
    try {
        must(weft_run(argc > 1 ? let_one_escape : start, &argc, nullptr) == 0 && destroyed == 2);
    } catch (...) {
        return 0;
    }
    return 0;
}
