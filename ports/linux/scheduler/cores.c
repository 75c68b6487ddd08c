#include "cores.h"

#include "../../../kernel/core/port.h"
#include "../system.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Too large for a fiber's stack. */
struct buffers {
    char cgroup[PATH_MAX];
    char mount[4 * PATH_MAX];
    char path[2 * PATH_MAX];
};

static bool is_in_list(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)) != NULL; at++) {
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0')) {
            return true;
        }
    }
    return false;
}

/* The next field of a line of mountinfo, where a space, for one, is written as \040. */
static char *take_field(char **line)
{
    char *field = strsep(line, " \n");
    char *out = field;
    for (const char *in = field; in != NULL && *in != '\0'; out++) {
        bool is_escape = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(is_escape ? (in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0') : *in);
        in += is_escape ? 4 : 1;
    }
    if (out != NULL) {
        *out = '\0';
    }
    return field;
}

/* Reads up to two numbers from a file in the directory path[0..length). What is no number, as "max"
 * is not, stays as it was. */
static void read_numbers(char *path, size_t length, const char *name, long long numbers[2])
{
    memcpy(path + length, name, strlen(name) + 1);
    FILE *file = fopen(path, "re");
    char text[64];
    const char *at = file != NULL ? fgets(text, sizeof text, file) : NULL;
    for (int i = 0; i < 2 && at != NULL; i++) {
        char *end;
        long long number = strtoll(at, &end, 10);
        numbers[i] = end != at ? number : numbers[i];
        at = end;
    }
    if (file != NULL) {
        (void)fclose(file);
    }
}

static unsigned quota_of_directory(char *path, size_t length, bool is_v2)
{
    long long numbers[3] = {0}; /* the quota and its period */
    read_numbers(path, length, is_v2 ? "/cpu.max" : "/cpu.cfs_quota_us", numbers);
    if (!is_v2) {
        read_numbers(path, length, "/cpu.cfs_period_us", numbers + 1);
    }
    long long cores =
        numbers[0] > 0 && numbers[1] > 0 ? (numbers[0] - 1) / numbers[1] + 1 : UINT_MAX;
    return cores < UINT_MAX ? (unsigned)cores : UINT_MAX;
}

/* `line` is from mountinfo. A container's mount may show only a part of the hierarchy. */
static unsigned quota_under_mount(char *line, const char *cgroup, bool is_v2, char *path)
{
    char *after = strstr(line, " - ");
    if (after == NULL) {
        return UINT_MAX;
    }
    *after = '\0';
    after += strlen(" - ");
    const char *type = take_field(&after);
    take_field(&after);
    const char *options = take_field(&after);
    for (int skipped = 0; skipped < 3; skipped++) {
        take_field(&line);
    }
    const char *root = take_field(&line);
    const char *point = take_field(&line);
    if (point == NULL || options == NULL || strcmp(type, is_v2 ? "cgroup2" : "cgroup") != 0 ||
        (!is_v2 && !is_in_list(options, "cpu"))) {
        return UINT_MAX;
    }
    size_t shared = strcmp(root, "/") != 0 ? strlen(root) : 0;
    if (strncmp(cgroup, root, shared) != 0 || (cgroup[shared] != '/' && cgroup[shared] != '\0') ||
        snprintf(path, PATH_MAX, "%s%s", point, cgroup + shared) >= PATH_MAX) {
        return UINT_MAX;
    }
    unsigned least = UINT_MAX;
    for (size_t length = strlen(path); length >= strlen(point) && length != 0; length--) {
        if (path[length] == '/' || path[length] == '\0') {
            unsigned cores = quota_of_directory(path, length, is_v2);
            least = cores < least ? cores : least;
        }
    }
    return least;
}

/* For the line of /proc/self/cgroup that is in the buffers: "id:controllers:path". */
static unsigned quota_of_cgroup(struct buffers *buffers, const char *mounts)
{
    char *rest = buffers->cgroup;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    const char *cgroup = strsep(&rest, "\n");
    bool is_v2 = cgroup != NULL && *controllers == '\0';
    FILE *file =
        is_v2 || (cgroup != NULL && is_in_list(controllers, "cpu")) ? fopen(mounts, "re") : NULL;
    if (file == NULL) {
        return UINT_MAX;
    }
    unsigned least = UINT_MAX;
    while (fgets(buffers->mount, sizeof buffers->mount, file) != NULL) {
        unsigned cores = quota_under_mount(buffers->mount, cgroup, is_v2, buffers->path);
        least = cores < least ? cores : least;
    }
    (void)fclose(file);
    return least;
}

unsigned weft_cores_in_quota(const char *cgroups, const char *mounts)
{
    struct weft_sys call = weft_sys_begin();
    unsigned least = UINT_MAX;
    struct buffers *buffers = weft_system_resize(NULL, sizeof *buffers);
    FILE *file = buffers != NULL ? fopen(cgroups, "re") : NULL;
    if (file != NULL) {
        while (fgets(buffers->cgroup, sizeof buffers->cgroup, file) != NULL) {
            unsigned cores = quota_of_cgroup(buffers, mounts);
            least = cores < least ? cores : least;
        }
        (void)fclose(file);
    }
    free(buffers);
    weft_sys_end(call);
    return least;
}

unsigned weft_cores_available(void)
{
    cpu_set_t sets[8]; /* as many cores as Linux supports */
    if (WEFT_SYS(sched_getaffinity(0, sizeof sets, sets)) != 0) {
        return 1;
    }
    unsigned count = (unsigned)CPU_COUNT_S(sizeof sets, sets);
    unsigned quota = weft_cores_in_quota("/proc/self/cgroup", "/proc/self/mountinfo");
    return count < quota ? count : quota;
}
