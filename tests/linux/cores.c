/* CPU quotas, in cgroup hierarchies made of plain files. */
#include "../../ports/linux/scheduler/cores.h"
#include "harness.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[] = "/tmp/weft-cores-XXXXXX";
static const char *made[32];
static size_t made_count;

/* With no text, a directory. */
static void make(const char *path, const char *text)
{
    made[made_count++] = path;
    FILE *file = text != NULL ? fopen(path, "w") : NULL;
    CHECK(text != NULL ? file != NULL && fputs(text, file) >= 0 && fclose(file) == 0
                       : mkdir(path, 0700) == 0);
}

static unsigned quota(const char *cgroups, const char *mounts)
{
    make("cgroup", cgroups);
    make("mountinfo", mounts);
    unsigned cores = weft_cores_in_quota("cgroup", "mountinfo");
    CHECK(remove(made[--made_count]) == 0 && remove(made[--made_count]) == 0);
    return cores;
}

TEST_PLAIN(cores_heed_the_tightest_quota_above_the_process)
{
    CHECK(mkdtemp(root) != NULL && chdir(root) == 0);
    const char *v2 = "9 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                     "30 9 0:26 / v\\0402 rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";
    make("v 2", NULL);
    make("v 2/pod", NULL);
    make("v 2/pod/cpu.max", "250000 100000\n");
    make("v 2/pod/free", NULL);
    make("v 2/pod/free/cpu.max", "max 100000\n");
    make("v 2/pod/tight", NULL);
    make("v 2/pod/tight/cpu.max", "5000 100000\n");
    CHECK_EQ(quota("0::/\n", v2), UINT_MAX);
    CHECK_EQ(quota("0::/pod/free\n", v2), 3);
    CHECK_EQ(quota("0::/pod/tight\n", v2), 1);
    CHECK_EQ(quota("0::/pod/free/no:controller\n", v2), 3);

    /* A container sees its own cgroup at the mount point, and its full path in /proc. */
    const char *v1 = "31 9 0:27 /docker/1 v\\0402/pod/tight rw - cgroup cgroup rw,cpuset\n"
                     "32 9 0:28 /docker/1 v1 rw - cgroup cgroup rw,cpuacct,cpu\n";
    make("v1", NULL);
    make("v1/cpu.cfs_quota_us", "200000\n");
    make("v1/cpu.cfs_period_us", "50000\n");
    make("v1/job", NULL);
    make("v1/job/cpu.cfs_quota_us", "-1\n");
    make("v1/job/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(quota("3:cpuset:/other\n2:cpuacct,cpu:/docker/1\n0::/\n", v1), 4);
    CHECK_EQ(quota("2:cpuacct,cpu:/docker/1/job\n", v1), 4);
    CHECK_EQ(quota("2:cpuacct,cpu:/docker/12\n", v1), UINT_MAX);
    CHECK_EQ(quota("3:cpuset:/docker/1\n", v1), UINT_MAX);

    CHECK_EQ(quota("nonsense\n0::/pod\n", "short line\n1 - cgroup2\n - cgroup2 a b\n"), UINT_MAX);
    CHECK_EQ(weft_cores_in_quota("missing", "missing"), UINT_MAX);
    while (made_count != 0) {
        CHECK_OK(remove(made[--made_count]));
    }
    CHECK_OK(rmdir(root));
}
