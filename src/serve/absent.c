/* In place of this folder and probe/privileges.c, in a build that cannot serve. */

#include <stdlib.h>

#include "probe/privileges.h"
#include "serve/http.h"

static bool refuse(struct error *error)
{
    return fail(error, "this schedwhy was built without serve, which needs libmicrohttpd and the "
                       "live probe");
}

struct http *http_new(const char *address, const struct http_page *page, struct error *error)
{
    (void)address, (void)page;
    refuse(error);
    return NULL;
}

bool http_start(struct http *http, struct error *error)
{
    (void)http;
    return refuse(error);
}

void http_free(struct http *http)
{
    (void)http;
}

const char *http_url(const struct http *http)
{
    (void)http;
    abort();
}

bool account_find(const char *user, struct account *account, struct error *error)
{
    (void)user, (void)account;
    return refuse(error);
}

bool privileges_can_change_user(void)
{
    return false;
}

bool privileges_drop(const struct account *account, bool probing, struct error *error)
{
    (void)account, (void)probing;
    return refuse(error);
}

void privileges_drop_in_thread(void)
{
}
