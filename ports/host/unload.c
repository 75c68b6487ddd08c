#include "unload.h"

#include "../../kernel/core/vcpu.h"

#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* Weak, so that a program which loads nothing needs no loader and no -ldl. */
#pragma weak dladdr
#pragma weak dlsym
#pragma weak dlclose

/* The linker's name for the start of the object that this file is in. */
extern const Elf64_Ehdr object_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static pthread_once_t once = PTHREAD_ONCE_INIT;
static const char *object_path; /* NULL in a program */
static pthread_key_t handle_key;
static bool has_key;
static bool may_unload;
static bool unloading;

static void note_exit(void)
{
    may_unload = false;
}

/* exit calls note_exit before any destructor, and dlclose calls it after this one. */
__attribute__((destructor)) static void note_unload(void)
{
    unloading = may_unload;
}

bool weft_is_unloading(void)
{
    return unloading;
}

__attribute__((constructor(101))) static void find_object(void)
{
    Dl_info info;
    if ((uintptr_t)&object_header + object_header.e_phoff != getauxval(AT_PHDR) && dladdr != NULL &&
        dladdr(&object_header, &info) != 0) {
        object_path = info.dli_fname;
    }
}

/* Not in a constructor: exit would call a handler that is older than main after the destructors. */
static void prepare(void)
{
    if (object_path != NULL) {
        may_unload = atexit(note_exit) == 0;
        /* A function without a result, to the ABI, is one whose result is ignored. */
        has_key = pthread_key_create(&handle_key, (void (*)(void *))(void (*)(void))dlclose) == 0;
    }
}

void weft_unload_prepare(void)
{
    WEFT_SYS(pthread_once(&once, prepare));
}

void *weft_unload_prevent(void)
{
    weft_unload_prepare();
    struct weft_sys call = weft_sys_begin();
    void *handle = NULL;
    if (object_path != NULL) { /* by name, since any use of dlopen makes a static link warn */
        void *(*open_object)(const char *, int) =
            (__typeof__(&dlopen))dlsym(RTLD_DEFAULT, "dlopen");
        handle = open_object(object_path, RTLD_LAZY | RTLD_NOLOAD);
    }
    weft_sys_end(call);
    return handle;
}

/* If this fails, the object stays for good. */
void weft_unload_allow_at_thread_exit(void *handle)
{
    if (handle != NULL && has_key) {
        pthread_setspecific(handle_key, handle);
    }
}

void weft_unload_allow(void *handle)
{
    if (handle != NULL) {
        WEFT_SYS(dlclose(handle));
    }
}

WEFT_AT_UNLOAD static void delete_key(void)
{
    if (unloading && has_key) {
        pthread_key_delete(handle_key);
    }
}
