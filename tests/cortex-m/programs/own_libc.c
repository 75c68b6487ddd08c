/* Firmware that replaces parts of newlib, as much does. Weft's hooks must give way to them. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft.h>

static volatile unsigned locks;
static volatile unsigned outputs;

void __malloc_lock(struct _reent *reent)
{
    (void)reent;
    locks++;
}

void __malloc_unlock(struct _reent *reent)
{
    (void)reent;
}

int rand(void)
{
    return 4;
}

int fputc(int character, FILE *stream)
{
    (void)stream;
    outputs++;
    return character;
}

int putchar(int character)
{
    return fputc(character, NULL);
}

int puts(const char *text)
{
    return putchar(*text);
}

int printf(const char *format, ...)
{
    return puts(format);
}

static void *use_them(void *unused)
{
    void *volatile block = malloc(1);
    free(block);
    printf("%d", rand());
    return unused;
}

WEFT_STACK(stack, 512);

int main(void)
{
    int result =
        weft_run(use_them, NULL, &(weft_options_t){.stack = stack, .stack_size = sizeof stack});
    return result != 0 || locks == 0 || outputs != 1;
}
