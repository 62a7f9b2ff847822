#pragma once

/* Serves one page from a thread of its own. Nothing in a request reaches the page's owner. */

#include <stddef.h>

#include "base/error.h"

/* The server's thread calls these. */
struct http_page {
    const char *path, *content_type;
    void *self;
    /* Before anything else. */
    void (*enter_thread)(void *self);
    /* Whether the text would differ from the last one. */
    bool (*refresh)(void *self);
    /* The server frees it. */
    char *(*text)(void *self);
};

struct http;

/* Takes the address, as listener_open() reads it. Clients wait until it is started. */
struct http *http_new(const char *address, const struct http_page *page, struct error *error);
bool http_start(struct http *http, struct error *error);
/* Stops it first. */
void http_free(struct http *http);

const char *http_url(const struct http *http);
