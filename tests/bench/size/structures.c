/* Objects whose sizes `make size` reads from the symbol table. */
#include "port.h"

#include <weft/sem.h>

struct weft_block control_block;
weft_sem_t semaphore;
