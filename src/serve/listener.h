#pragma once

#include "base/error.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "9753"

/* A listening socket, or -1. `address` is PORT, HOST or HOST:PORT, with an IPv6 host in []. */
int listener_open(const char *address, struct error *error);
/* HOST:PORT as bound, which tells what port 0 became. The caller frees it. */
char *listener_address(int fd);
