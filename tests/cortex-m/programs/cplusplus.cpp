// Weft from C++: static initialisers, lambdas as entries, and destructors that run in a fiber.
#include <weft/cortex_m.h>

namespace
{

WEFT_STACK(stack, 512);
WEFT_STACK_POOL(pool, 1, 512);
int buffer[1];
weft_chan_t numbers = WEFT_CHAN_INIT(buffer, sizeof(int), 1);

struct Closer {
    ~Closer()
    {
        weft_chan_close(&numbers);
    }
};

void *consume(void *sum)
{
    weft_options_t options{};
    options.pool = &pool;
    weft_entry_t produce = [](void *) -> void * {
        Closer closer;
        for (int number = 1; number <= 4; number++) {
            weft_chan_send(&numbers, &number, WEFT_FOREVER);
            weft_sleep(100);
        }
        return nullptr;
    };
    weft_spawn(nullptr, produce, nullptr, &options);
    for (int number = 0; weft_chan_recv(&numbers, &number, weft_after(10000)) == 0;) {
        *static_cast<int *>(sum) += number;
    }
    return nullptr;
}

} // namespace

extern "C" void HardFault_Handler()
{
    weft_fault();
}

int main()
{
    weft_options_t options{};
    options.stack = stack;
    options.stack_size = sizeof stack;
    int sum = 0;
    return weft_run(consume, &sum, &options) == 0 && sum == 10 ? 0 : 1;
}
