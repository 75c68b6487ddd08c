/* Name lookup. The resolver cannot be interrupted, so its thread works on a copy of the question,
 * which the fiber may leave behind. */
#include "../offload.h"
#include "../system.h"
#include "../wait_kinds.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <weft/posix.h>
#include <weft/sem.h>

_Static_assert(EAI_NONAME < 0, "a refusal is returned negated, so as to differ from any -errno");

struct lookup {
    struct weft_job job;
    weft_sem_t answered;
    unsigned users; /* the fiber and the thread; the last one frees it */
    const char *host;
    const char *service;
    struct addrinfo hints;
    struct addrinfo *found;
    int result;
    char text[];
};

static int resolve(const char *host, const char *service, const struct addrinfo *hints,
                   struct addrinfo **found)
{
    struct weft_sys call = weft_sys_begin();
    int code = getaddrinfo(host, service, hints, found);
    int result = code == EAI_SYSTEM && *call.error != 0 ? -*call.error : -code;
    weft_sys_end(call);
    return result;
}

static void *look_up(void *arg)
{
    struct lookup *lookup = arg;
    lookup->result = resolve(lookup->host, lookup->service, &lookup->hints, &lookup->found);
    return NULL;
}

static void release(struct lookup *lookup)
{
    if (__atomic_sub_fetch(&lookup->users, 1, __ATOMIC_ACQ_REL) == 0) {
        if (lookup->found != NULL) {
            freeaddrinfo(lookup->found);
        }
        free(lookup);
    }
}

static void answer(struct weft_job *job)
{
    struct lookup *lookup = job->arg;
    weft_sem_give(&lookup->answered);
    release(lookup);
}

static struct lookup *new_lookup(const char *host, const char *service,
                                 const struct addrinfo *hints)
{
    size_t host_size = host != NULL ? strlen(host) + 1 : 0;
    size_t service_size = service != NULL ? strlen(service) + 1 : 0;
    struct lookup *lookup = weft_system_resize(NULL, sizeof *lookup + host_size + service_size);
    if (lookup != NULL) {
        *lookup = (struct lookup){
            .job = {.call = look_up, .arg = lookup, .finish = answer}, .users = 2, .hints = *hints};
        lookup->host = host != NULL ? memcpy(lookup->text, host, host_size) : NULL;
        lookup->service =
            service != NULL ? memcpy(lookup->text + host_size, service, service_size) : NULL;
    }
    return lookup;
}

static int resolve_on_thread(struct lookup *lookup, struct addrinfo **found,
                             weft_deadline_t deadline)
{
    int result = weft_job_start(&lookup->job, &weft_offload_pools[WEFT_POOL_LOOKUPS], deadline);
    if (result != 0) {
        free(lookup);
        return result;
    }
    result = weft_sem_take(&lookup->answered, deadline);
    if (result == 0) {
        result = lookup->result;
        *found = lookup->found;
        lookup->found = NULL;
    }
    release(lookup);
    return result;
}

int weft_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                     struct addrinfo **found, weft_deadline_t deadline)
{
    /* What glibc takes no hints to mean. */
    static const struct addrinfo no_hints = {.ai_flags = AI_V4MAPPED | AI_ADDRCONFIG};
    if (weft_wait_is_forbidden(deadline)) {
        return -EPERM;
    }
    if (found == NULL) {
        return -EINVAL;
    }
    *found = NULL;
    hints = hints != NULL ? hints : &no_hints;
    const int numeric = AI_NUMERICHOST | AI_NUMERICSERV;
    struct addrinfo only_numbers = *hints;
    only_numbers.ai_flags |= numeric;
    int result = resolve(host, service, &only_numbers, found);
    if (result == 0 || (hints->ai_flags & numeric) == numeric) {
        return result;
    }
    if (deadline.private_ == 0) {
        return -ETIMEDOUT;
    }
    struct lookup *lookup = new_lookup(host, service, hints);
    return lookup != NULL ? resolve_on_thread(lookup, found, deadline) : -ENOMEM;
}
