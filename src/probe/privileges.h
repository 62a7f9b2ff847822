#pragma once

/* Giving up what only attaching the probe needed. */

#include <sys/types.h>

#include "base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
};

/* By name or number. */
bool account_find(const char *user, struct account *account, struct error *error);

/* Whether this process is root, and able to become somebody else. It drops extra groups to tell. */
bool privileges_can_change_user(void);

/*
 * Call it while there is one thread. Becomes `account` unless that is NULL, and gives up every
 * capability for good. With `probing`, it keeps the one for bpf() if this kernel asks for it even
 * to use a probe that is already loaded.
 */
bool privileges_drop(const struct account *account, bool probing, struct error *error);
/* For a later thread, which has no use for that one. */
void privileges_drop_in_thread(void);
