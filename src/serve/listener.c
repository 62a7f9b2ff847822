#include "serve/listener.h"

#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

/* The caller frees the host. */
static char *split(const char *address, const char **port)
{
    *port = address;
    if (!address[strspn(address, "0123456789")])
        return xstrdup(DEFAULT_HOST);
    const char *bracket = *address == '[' ? strchr(address, ']') : NULL;
    const char *rest = bracket ? bracket + 1 : address + strcspn(address, ":");
    *port = !*rest ? DEFAULT_PORT : *rest == ':' ? rest + 1 : "";
    return bracket ? xstrndup(address + 1, (size_t)(bracket - address - 1))
                   : xstrndup(address, (size_t)(rest - address));
}

/* Names are not looked up, so that no resolver decides who can reach us. */
static struct addrinfo *resolve(const char *address)
{
    const char *port;
    char *host = split(address, &port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int64_t number;
    bool ok = *host && parse_count(port, UINT16_MAX, &number) &&
              !getaddrinfo(strcmp(host, "localhost") ? host : DEFAULT_HOST, port, &hints, &found);
    free(host);
    return ok ? found : NULL;
}

int listener_open(const char *address, struct error *error)
{
    struct addrinfo *place = resolve(address);
    if (!place) {
        fail_usage(error,
                   "cannot listen on '%s': give a port, or an address such as 10.0.0.5:%s or "
                   "[::1]:%s (0.0.0.0 is every interface)",
                   address, DEFAULT_PORT, DEFAULT_PORT);
        return -1;
    }
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, place->ai_addr, place->ai_addrlen) || listen(fd, SOMAXCONN)) {
        fail_errno(error, "cannot listen on %s (--listen picks another address)", address);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(place);
    return fd;
}

char *listener_address(int fd)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return xstrdup("?");
    return xformat(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}
