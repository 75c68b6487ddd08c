/* An HTTP/1.1 keep-alive server with a fiber for each connection and a vCPU for each core.
 *
 *   make APP=examples/http_server.c run ARGS='[port [address [idle seconds]]]'
 *
 * It answers GET and HEAD for "/", and stops cleanly on SIGINT or SIGTERM. Port 0 picks a free one.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <weft/linux.h>

#define SECOND 1000000U
#define MOST_HEAD_BYTES 8192U
#define LINGER_US SECOND
#define ACCEPT_PAUSE_US 10000U

static uint64_t idle_us = 30 * (uint64_t)SECOND;

struct connection {
    weft_fd_t fd;
    uint64_t deadline; /* for a whole request, so that a trickle does not extend it */
    time_t date_of;
    char date[32];
    size_t filled;
    char input[MOST_HEAD_BYTES];
};

struct request {
    const char *status; /* NULL: it is fine so far */
    size_t body_size;
    unsigned hosts;
    bool has_length;
    bool wants_body;
    bool is_old; /* HTTP/1.0 */
    bool asks_to_keep;
    bool closes;
    bool expects;
};

static bool read_more(struct connection *client)
{
    ssize_t count = weft_read(client->fd, client->input + client->filled,
                              sizeof client->input - client->filled, weft_at(client->deadline));
    client->filled += count > 0 ? (size_t)count : 0;
    return count > 0;
}

/* Deadlines and shutdown only end calls that would block, and a fast client may never cause one. */
static bool must_stop(const struct connection *client)
{
    return weft_now() >= client->deadline || weft_shutdown_requested();
}

static void consume(struct connection *client, size_t size)
{
    client->filled -= size;
    memmove(client->input, client->input + size, client->filled);
}

/* The size of the head, with its empty line; 0 if the client has gone; -1 if it does not fit. */
static ssize_t read_head(struct connection *client)
{
    for (size_t line = 0;;) {
        const char *end = memchr(client->input + line, '\n', client->filled - line);
        if (end == NULL && client->filled == sizeof client->input) {
            return -1;
        }
        if (end == NULL) {
            if (!read_more(client)) {
                return 0;
            }
            continue;
        }
        size_t next = (size_t)(end - client->input) + 1;
        bool is_empty = next - line == 1 || (next - line == 2 && end[-1] == '\r');
        if (!is_empty) {
            line = next;
        } else if (line != 0) {
            return (ssize_t)next;
        } else if (must_stop(client)) {
            return 0;
        } else {
            consume(client, next); /* an empty line before the request */
        }
    }
}

/* After a request that is not understood, nobody knows where the next one begins. */
static void reject(struct request *request, const char *status)
{
    request->status = status;
    request->closes = true;
    request->body_size = 0;
}

static void parse_request_line(struct request *request, char *line)
{
    const char *method = strsep(&line, " ");
    const char *target = strsep(&line, " ");
    if (line == NULL || strlen(line) != 8 || strncmp(line, "HTTP/1.", 7) != 0) {
        reject(request, "400 Bad Request");
        return;
    }
    request->is_old = line[7] == '0';
    request->wants_body = strcmp(method, "HEAD") != 0;
    if (strncasecmp(target, "http://", 7) == 0) {
        target += 7 + strcspn(target + 7, "/?");
    }
    target += *target == '/';
    if (request->wants_body && strcmp(method, "GET") != 0) {
        request->status = "405 Method Not Allowed";
    } else if (*target != '\0' && *target != '?') {
        request->status = "404 Not Found";
    }
}

static bool parse_number(const char *text, size_t most, size_t *out)
{
    size_t digits = strspn(text, "0123456789");
    *out = strtoul(text, NULL, 10);
    return digits != 0 && text[digits + strspn(text + digits, " \t")] == '\0' && *out <= most;
}

/* Returns a status if the request cannot go on. */
static const char *parse_field(struct request *request, char *value)
{
    const char *name = strsep(&value, ":");
    if (value == NULL || *name == '\0' || strpbrk(name, " \t") != NULL) {
        return "400 Bad Request";
    }
    value += strspn(value, " \t");
    if (strcasecmp(name, "Connection") == 0) {
        request->closes |= strcasestr(value, "close") != NULL;
        request->asks_to_keep |= strcasestr(value, "keep-alive") != NULL;
    } else if (strcasecmp(name, "Content-Length") == 0) {
        if (request->has_length || !parse_number(value, SIZE_MAX - 1, &request->body_size)) {
            return "400 Bad Request";
        }
        request->has_length = true;
    } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
        return "501 Not Implemented";
    }
    request->hosts += strcasecmp(name, "Host") == 0;
    request->expects |= strcasecmp(name, "Expect") == 0;
    return NULL;
}

/* The head ends in an empty line, so there always is a next one. */
static char *cut_line(char **text)
{
    char *line = strsep(text, "\n");
    size_t length = strlen(line);
    if (length != 0 && line[length - 1] == '\r') {
        line[length - 1] = '\0';
    }
    return line;
}

static void parse(struct request *request, char *head, size_t size)
{
    if (memchr(head, '\0', size) != NULL) {
        reject(request, "400 Bad Request");
        return;
    }
    head[size - 1] = '\0';
    parse_request_line(request, cut_line(&head));
    for (char *line = cut_line(&head); *line != '\0'; line = cut_line(&head)) {
        const char *status = parse_field(request, line);
        if (status != NULL) {
            reject(request, status);
            return;
        }
    }
    if (request->hosts > 1 || (request->hosts == 0 && !request->is_old)) {
        reject(request, "400 Bad Request");
    } else if (request->expects && request->body_size != 0) {
        reject(request, request->status); /* it waits to be asked for a body that nobody needs */
    }
    request->closes |= request->is_old && !request->asks_to_keep;
}

static bool skip_body(struct connection *client, size_t size)
{
    while (size > client->filled) {
        size -= client->filled;
        client->filled = 0;
        if (must_stop(client) || !read_more(client)) {
            return false;
        }
    }
    consume(client, size);
    return true;
}

static const char *date_for(struct connection *client)
{
    time_t now = time(NULL);
    if (now != client->date_of) {
        struct tm parts;
        client->date_of = now;
        strftime(client->date, sizeof client->date, "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts));
    }
    return client->date;
}

static bool respond(struct connection *client, const struct request *request)
{
    const char *body = request->status != NULL ? request->status : "Hello from Weft";
    char text[512];
    int size = snprintf(text, sizeof text,
                        "HTTP/1.1 %s\r\nDate: %s\r\nAllow: GET, HEAD\r\nConnection: %s\r\n"
                        "Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s%s",
                        request->status != NULL ? request->status : "200 OK", date_for(client),
                        request->closes ? "close" : "keep-alive", strlen(body) + 1,
                        request->wants_body ? body : "", request->wants_body ? "\n" : "");
    return weft_write(client->fd, text, (size_t)size, weft_after(idle_us)) == size;
}

/* A close with unread input sends a reset, which could overtake the last response. */
static void linger(struct connection *client)
{
    shutdown(client->fd.number, SHUT_WR);
    client->deadline = weft_now() + LINGER_US;
    do {
        client->filled = 0;
    } while (weft_now() < client->deadline && read_more(client));
}

/* Returns whether the connection stays open. */
static bool serve_request(struct connection *client)
{
    client->deadline = weft_now() + idle_us;
    struct request request = {.wants_body = true};
    ssize_t head_size = read_head(client);
    if (head_size == 0) {
        return false;
    }
    if (head_size < 0) {
        reject(&request, "431 Request Header Fields Too Large");
    } else {
        parse(&request, client->input, (size_t)head_size);
        consume(client, (size_t)head_size);
    }
    request.closes |= weft_shutdown_requested();
    if (!skip_body(client, request.body_size) || !respond(client, &request)) {
        return false;
    }
    if (request.closes) {
        linger(client);
    }
    return !request.closes;
}

static void *serve_connection(void *fd)
{
    struct connection client;
    client.fd = *(weft_fd_t *)fd;
    client.date_of = 0;
    client.filled = 0;
    while (serve_request(&client)) {
    }
    weft_close(client.fd);
    return NULL;
}

static void *accept_connections(void *listener)
{
    weft_scheduler_t *scheduler = weft_scheduler_self();
    const weft_options_t options = {.name = "connection", .arg_size = sizeof(weft_fd_t)};
    while (!weft_shutdown_requested()) {
        weft_fd_t fd;
        if (weft_accept(*(weft_fd_t *)listener, &fd, NULL, NULL, WEFT_FOREVER) != 0) {
            weft_sleep(ACCEPT_PAUSE_US); /* descriptors or memory may come free */
            continue;
        }
        if (weft_scheduler_submit_with(scheduler, serve_connection, &fd, WEFT_ANY_VCPU, &options,
                                       WEFT_FOREVER) != 0) {
            weft_close(fd);
        }
    }
    return NULL;
}

static void *cancel_on_signal(void *unused)
{
    weft_case_t signals[] = {weft_case_signal(SIGINT), weft_case_signal(SIGTERM)};
    weft_select(signals, 2, WEFT_FOREVER);
    weft_scheduler_cancel(weft_scheduler_self());
    return unused;
}

static void require(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "http_server: cannot %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static int checked(int result)
{
    return result < 0 ? -errno : result;
}

/* Returns the port. */
static unsigned open_listener(weft_fd_t *fd, const struct addrinfo *address)
{
    const int on = 1;
    struct sockaddr_in6 bound = {0}; /* IPv4 keeps its port in the same place */
    require(weft_socket(fd, address->ai_family, SOCK_STREAM, 0), "make a socket");
    setsockopt(fd->number, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd->number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* connections inherit it */
    require(checked(bind(fd->number, address->ai_addr, address->ai_addrlen)), "bind");
    require(checked(listen(fd->number, INT32_MAX)), "listen");
    getsockname(fd->number, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    return ntohs(bound.sin6_port);
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    const char *port = argc > 1 ? argv[1] : "8080";
    const char *host = argc > 2 ? argv[2] : "127.0.0.1";
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    size_t port_number;
    size_t idle_seconds = idle_us / SECOND;
    if (argc > 4 || !parse_number(port, UINT16_MAX, &port_number) ||
        (argc > 3 && !parse_number(argv[3], UINT32_MAX, &idle_seconds)) || idle_seconds == 0 ||
        getaddrinfo(host, port, &hints, &address) != 0) {
        fprintf(stderr, "usage: http_server [port [numeric address [idle seconds]]]\n");
        return 2;
    }
    idle_us = idle_seconds * SECOND;
    allow_many_descriptors();
    weft_fd_t listener;
    unsigned bound_port = open_listener(&listener, address);
    freeaddrinfo(address);

    weft_scheduler_t *scheduler;
    const weft_scheduler_options_t options = {.name = "http", .use_caller = true};
    require(weft_signal_catch(SIGINT), "catch SIGINT");
    require(weft_signal_catch(SIGTERM), "catch SIGTERM");
    require(weft_scheduler_create(&scheduler, &options), "make a scheduler");
    require(weft_scheduler_submit(scheduler, cancel_on_signal, NULL, 0), "submit a task");
    require(weft_scheduler_submit(scheduler, accept_connections, &listener, 0), "submit a task");
    printf("listening on %s port %u with %u vCPUs\n", host, bound_port,
           weft_scheduler_vcpu_count(scheduler));
    fflush(stdout);

    require(weft_scheduler_stop(scheduler), "run the scheduler"); /* until every task has ended */
    weft_scheduler_destroy(scheduler);
    weft_close(listener);
    puts("stopped");
    return 0;
}
