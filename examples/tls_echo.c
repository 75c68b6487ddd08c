/* A TLS echo server on OpenSSL, on the loopback interface: tls_echo PORT CERTIFICATE KEY.
 * It prints its port, which Linux chooses if PORT is 0, and stops on SIGTERM. */
#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/linux.h>

#define PATIENCE_US 30000000

static SSL_CTX *context;
static weft_fd_t listener;

enum step { HANDSHAKE, READ, WRITE, GOODBYE };

/* OpenSSL's error queue belongs to the thread, and SSL_get_error takes any entry there for this
 * connection's. So the queue is emptied before each call, and read before any other fiber can run.
 * That is why OpenSSL gets a non-blocking socket, and the fiber waits outside it. */
static int perform(SSL *tls, weft_fd_t fd, enum step step, char *buffer, int size)
{
    const weft_deadline_t deadline = weft_after(PATIENCE_US);
    for (;;) {
        ERR_clear_error();
        int result = step == HANDSHAKE ? SSL_accept(tls)
                     : step == READ    ? SSL_read(tls, buffer, size)
                     : step == WRITE   ? SSL_write(tls, buffer, size)
                                       : SSL_shutdown(tls);
        int need = SSL_get_error(tls, result);
        if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) {
            return need == SSL_ERROR_NONE ? result : need == SSL_ERROR_ZERO_RETURN ? 0 : -1;
        }
        unsigned event = need == SSL_ERROR_WANT_READ ? WEFT_READABLE : WEFT_WRITABLE;
        if (weft_fd_wait(fd, event, deadline) < 0) {
            return -1;
        }
    }
}

static void *echo(void *arg)
{
    weft_fd_t fd = *(weft_fd_t *)arg;
    char buffer[4096];
    SSL *tls = SSL_new(context);
    if (tls != NULL && SSL_set_fd(tls, fd.number) == 1 &&
        perform(tls, fd, HANDSHAKE, NULL, 0) > 0) {
        int size = -1;
        while (!weft_shutdown_requested() &&
               (size = perform(tls, fd, READ, buffer, sizeof buffer)) > 0 &&
               perform(tls, fd, WRITE, buffer, size) > 0) {
            weft_yield(); /* a fast client never makes it wait */
        }
        if (size == 0) {
            perform(tls, fd, GOODBYE, NULL, 0);
        }
    }
    SSL_free(tls);
    weft_close(fd);
    return NULL;
}

static void *accept_all(void *unused)
{
    const weft_options_t options = {.name = "echo", .arg_size = sizeof(weft_fd_t)};
    while (!weft_shutdown_requested()) {
        weft_fd_t fd;
        if (weft_accept(listener, &fd, NULL, NULL, WEFT_FOREVER) != 0) {
            weft_sleep(10000); /* out of descriptors, perhaps */
        } else if (weft_spawn(NULL, echo, &fd, &options) != 0) {
            weft_close(fd);
        }
    }
    return unused;
}

static void *cancel_on_sigterm(void *unused)
{
    weft_signal_wait(SIGTERM, WEFT_FOREVER);
    weft_scheduler_cancel(weft_scheduler_self());
    return unused;
}

static bool listen_on(const char *port_text)
{
    char *end;
    unsigned long port = strtoul(port_text, &end, 10);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    return end != port_text && *end == '\0' && port <= UINT16_MAX &&
           weft_socket(&listener, AF_INET, SOCK_STREAM, 0) == 0 &&
           setsockopt(listener.number, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(listener.number, name, size) == 0 && listen(listener.number, SOMAXCONN) == 0 &&
           getsockname(listener.number, name, &size) == 0 &&
           printf("%d\n", ntohs(address.sin_port)) > 0 && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    (void)signal(SIGPIPE, SIG_IGN); /* OpenSSL writes with write(2), which raises it */
    context = SSL_CTX_new(TLS_server_method());
    if (argc != 4 || context == NULL || SSL_CTX_use_certificate_chain_file(context, argv[2]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[3], SSL_FILETYPE_PEM) != 1) {
        ERR_print_errors_fp(stderr);
        (void)fputs("usage: tls_echo PORT CERTIFICATE KEY\n", stderr);
        return 2;
    }
    weft_scheduler_t *scheduler;
    if (weft_signal_catch(SIGTERM) != 0 || !listen_on(argv[1]) ||
        weft_scheduler_create(&scheduler, &(weft_scheduler_options_t){.vcpus = 1}) != 0 ||
        weft_scheduler_submit(scheduler, cancel_on_sigterm, NULL, 0) != 0 ||
        weft_scheduler_submit(scheduler, accept_all, NULL, 0) != 0) {
        (void)fprintf(stderr, "cannot serve port %s\n", argv[1]);
        return 1;
    }
    int error = weft_scheduler_stop(scheduler);
    weft_scheduler_destroy(scheduler);
    SSL_CTX_free(context);
    return error != 0;
}
