/* Objects whose sizes `make size` reads from the symbol table. */
#include <weft.h>

weft_sem_t semaphore;
char stack_256[WEFT_STACK_SIZE(256)];
