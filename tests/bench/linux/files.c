/* The rows of file I/O: reading 4 KiB that the page cache holds. */
#include "bench.h"

#include <stdlib.h>
#include <unistd.h>
#include <weft/linux.h>

#define BLOCK_BYTES 4096

static double read_cached(size_t reads, bool with_weft)
{
    char path[] = "/tmp/weft-bench-XXXXXX";
    char *block = bench_allocate(1, BLOCK_BYTES);
    int fd = mkstemp(path);
    BENCH_CHECK(fd >= 0 && unlink(path) == 0 && write(fd, block, BLOCK_BYTES) == BLOCK_BYTES);
    bench_begin();
    for (size_t i = 0; i < reads; i++) {
        BENCH_CHECK((with_weft ? weft_pread(fd, block, BLOCK_BYTES, 0, WEFT_FOREVER)
                               : pread(fd, block, BLOCK_BYTES, 0)) == BLOCK_BYTES);
    }
    double figure = bench_end(reads);
    close(fd);
    free(block);
    return figure;
}

static double with_weft_pread(size_t reads)
{
    return read_cached(reads, true);
}

static double with_pread(size_t reads)
{
    return read_cached(reads, false);
}

BENCH(pread_cached, with_weft_pread, 100000);
BENCH_ENTRY(pread_cached_plain, "pread_cached", "pread", NULL, with_pread, 100000, true);
