#pragma once

/* Cgroups as the file system shows them. A cgroup's id is its directory's inode number. */

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

struct cgroup_mount {
    bool v1;                  /* the cpu controller's own hierarchy */
    char directory[PATH_MAX]; /* where it is mounted */
    char root[PATH_MAX];      /* the cgroup seen there: "/", except in some containers */
};

/* The hierarchy that governs the CPU: v1's cpu controller if that is mounted, or else v2. */
bool cgroupfs_find(struct cgroup_mount *mount);

struct cgroup_ref {
    uint64_t id;
    bool v1;
    char directory[PATH_MAX];
};

/* `path` is as the user typed it: a directory in either hierarchy, or a path within one. */
bool cgroupfs_resolve(const char *path, struct cgroup_ref *cgroup, struct error *error);
