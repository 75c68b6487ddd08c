#include "sandbox.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define GUARD_INSTALL 102
#define SET_MEMPOLICY_HOME_NODE 450

static bool answer(int number, size_t offset, unsigned value, unsigned verdict)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (unsigned)offset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

static bool always_answer(int number, unsigned verdict)
{
    return answer(number, offsetof(struct seccomp_data, nr), (unsigned)number, verdict);
}

bool sandbox_refuse(int number, int error)
{
    return always_answer(number, SECCOMP_RET_ERRNO | (unsigned)error);
}

bool sandbox_refuse_if(int number, unsigned argument, unsigned value, int error)
{
    return answer(number, offsetof(struct seccomp_data, args) + argument * sizeof(__u64), value,
                  SECCOMP_RET_ERRNO | (unsigned)error);
}

bool sandbox_refuse_guard_markers(int error)
{
    return sandbox_refuse_if(SYS_madvise, 2, GUARD_INSTALL, error);
}

bool sandbox_forbid_resource_calls(void)
{
    static const int group[] = {
        SYS_ioprio_set,        SYS_mbind,         SYS_migrate_pages,       SYS_move_pages,
        SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam,      SYS_sched_setscheduler,
        SYS_set_mempolicy,     SYS_setpriority,   SET_MEMPOLICY_HOME_NODE, SYS_setrlimit};
    bool done = true;
    for (size_t i = 0; done && i < sizeof group / sizeof *group; i++) {
        done = always_answer(group[i], SECCOMP_RET_KILL_PROCESS);
    }
    return done;
}

bool sandbox_has_filter(void)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}

bool sandbox_has_guard_markers(void)
{
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool has =
        madvise(page, PAGE, GUARD_INSTALL) == 0 && access(page, F_OK) != 0 && errno == EFAULT;
    munmap(page, PAGE);
    return has;
}

bool sandbox_is_emulated(void)
{
    return getenv("WEFT_TEST_EMULATED") != NULL;
}
