/* Prints how many microseconds some computations take. Under QEMU that counts instructions, and the
 * simulator must agree once it has a clock rate. */
#include <stdio.h>
#include <weft.h>

#define SIZE 2000U

static uint32_t data[SIZE];
static volatile uint32_t result = 1;

static void crc(void)
{
    uint32_t sum = result;
    for (size_t i = 0; i < SIZE; i++) {
        sum ^= data[i];
        for (int bit = 0; bit < 32; bit++) {
            sum = sum >> 1U ^ (0xedb88320U & -(sum & 1U));
        }
    }
    result = sum;
}

static void scramble(void)
{
    uint32_t state = result | 1U;
    for (size_t i = 0; i < 20 * SIZE; i++) {
        state ^= state << 13U;
        state ^= state >> 17U;
        state ^= state << 5U;
        data[i % SIZE] = state;
    }
}

static void sort(void)
{
    for (size_t i = 1; i < SIZE / 4; i++) {
        uint32_t value = data[i];
        size_t place = i;
        for (; place != 0 && data[place - 1] > value; place--) {
            data[place] = data[place - 1];
        }
        data[place] = value;
    }
}

static void filter(void)
{
    for (size_t i = 32; i < SIZE; i++) {
        uint32_t sum = 0;
        for (size_t tap = 0; tap < 32; tap++) {
            sum += data[i - tap] * data[tap];
        }
        result = sum;
    }
}

static void smooth(void)
{
    float level = 0;
    for (size_t i = 0; i < SIZE; i++) {
        level = level * 0.9F + (float)(int)(data[i] >> 20U) * 0.1F;
    }
    result = (uint32_t)level;
}

static void *measure(void *unused)
{
    static void (*const volatile jobs[])(void) = {scramble, crc, sort, filter, smooth};
    for (size_t i = 0; i < sizeof jobs / sizeof jobs[0]; i++) {
        uint64_t start = weft_now();
        jobs[i]();
        printf("%lu\n", (unsigned long)(weft_now() - start));
    }
    return unused;
}

int main(void)
{
    WEFT_STACK(stack, 4096);
    return weft_run(measure, NULL, &(weft_options_t){.stack = stack, .stack_size = sizeof stack});
}
