/* 1,000 calls of 20 ms through unmodified libraries, on one vCPU. Each runs twice: first the server
 * answers none until it has them all, which shows the overlap, and then for the printed time. */
#include "../linux/server_support.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define CALLS 1000

static int port;
static bool gathers;
static int arrived;
static weft_sem_t all_arrived;

/* A listener that blocks, on a free port. */
static int open_listener(void)
{
    struct rlimit files;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &files));
    files.rlim_cur = files.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &files));
    struct sockaddr_in address;
    int fd = weft_fd_release(open_server(SOCK_STREAM, &address));
    CHECK(fcntl(fd, F_SETFL, 0) == 0 && listen(fd, 2 * CALLS) == 0);
    port = ntohs(address.sin_port);
    return fd;
}

static void call_from_all(const char *library, weft_entry_t call, void (*release)(void))
{
    static weft_fiber_t fibers[CALLS];
    for (int round = 0; round < 2; round++) {
        gathers = round == 0;
        uint64_t start = weft_now();
        for (int i = 0; i < CALLS; i++) {
            CHECK_OK(weft_spawn(&fibers[i], call, NULL, &(weft_options_t){.joinable = true}));
        }
        if (gathers) {
            release();
        }
        for (int i = 0; i < CALLS; i++) {
            test_join(fibers[i]);
        }
        if (!gathers) {
            dprintf(STDOUT_FILENO, "%s: %d calls of 20 ms took %d ms\n", library, CALLS,
                    (int)((weft_now() - start) / 1000));
        }
    }
}

static redisContext *connect_to_redis(void)
{
    redisContext *redis = redisConnect("127.0.0.1", port);
    if (redis != NULL && redis->err != 0) {
        redisFree(redis);
        return NULL;
    }
    return redis;
}

static void *call_redis(void *unused)
{
    redisContext *redis = connect_to_redis();
    CHECK(redis != NULL);
    redisReply *reply = redisCommand(redis, gathers ? "BLPOP list 0" : "BLPOP empty 0.02");
    CHECK(reply != NULL && reply->type == (gathers ? REDIS_REPLY_ARRAY : REDIS_REPLY_NIL));
    freeReplyObject(reply);
    redisFree(redis);
    return unused;
}

static void release_redis(void)
{
    redisContext *redis = connect_to_redis();
    CHECK(redis != NULL);
    for (bool all_wait = false; !all_wait; usleep(5000)) {
        redisReply *reply = redisCommand(redis, "INFO clients");
        CHECK(reply != NULL);
        all_wait = strstr(reply->str, "blocked_clients:1000\r") != NULL;
        freeReplyObject(reply);
    }
    for (int i = 0; i < CALLS; i++) {
        freeReplyObject(redisCommand(redis, "RPUSH list item"));
    }
    redisFree(redis);
}

TEST(libraries_hiredis)
{
    char number[8];
    CHECK_OK(close(open_listener()));
    (void)snprintf(number, sizeof number, "%d", port);
    pid_t server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", number, "--save",
               "", "--hz", "500", "--tcp-backlog", "2000", "--logfile", "/dev/null", (char *)NULL);
        _exit(1);
    }
    CHECK(server > 0);
    redisContext *first;
    while ((first = connect_to_redis()) == NULL) {
        CHECK_EQ(weft_waitpid(server, NULL, weft_after(10000)), -ETIMEDOUT);
    }
    redisFree(first);
    call_from_all("hiredis", call_redis, release_redis);
    CHECK(kill(server, SIGKILL) == 0 && weft_waitpid(server, NULL, PATIENCE) == 0);
}

static void *answer_request(void *connection)
{
    static const char answer[] = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
    int fd = (int)AS_NUMBER(connection);
    char request[512] = "";
    for (ssize_t size = 0, count; strstr(request, "\r\n\r\n") == NULL; size += count) {
        count = read(fd, request + size, sizeof request - 1 - (size_t)size);
        CHECK(count > 0);
    }
    arrived++;
    CHECK_OK(gathers ? weft_sem_take(&all_arrived, PATIENCE) : usleep(20000));
    CHECK_EQ(write(fd, answer, sizeof answer - 1), sizeof answer - 1);
    CHECK_OK(close(fd));
    return NULL;
}

static void *serve_http(void *listener)
{
    for (int i = 0; i < 2 * CALLS; i++) {
        int fd = accept(*(int *)listener, NULL, NULL);
        CHECK(fd >= 0 && weft_spawn(NULL, answer_request, AS_POINTER(fd), NULL) == 0);
    }
    return NULL;
}

static void *call_curl(void *unused)
{
    char url[32];
    long status = 0;
    (void)snprintf(url, sizeof url, "http://127.0.0.1:%d/", port);
    CURL *curl = curl_easy_init();
    CHECK_OK(curl_easy_setopt(curl, CURLOPT_URL, url));
    CHECK_OK(curl_easy_setopt(curl, CURLOPT_PROXY, ""));
    CHECK_OK(curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L));
    CHECK_OK(curl_easy_perform(curl));
    CHECK_OK(curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status));
    CHECK_EQ(status, 204);
    curl_easy_cleanup(curl);
    return unused;
}

static void release_http(void)
{
    WAIT_UNTIL(arrived == CALLS);
    CHECK_OK(weft_sem_give_many(&all_arrived, CALLS));
}

TEST(libraries_libcurl)
{
    int listener = open_listener();
    CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    weft_fiber_t server = start_fiber(serve_http, &listener);
    call_from_all("libcurl", call_curl, release_http);
    test_join(server);
}
