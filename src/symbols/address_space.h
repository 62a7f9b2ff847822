#pragma once

/* Where each process has its code. A child shares its parent's list until either changes it. */

#include "symbols/objects.h"

struct region {
    uint64_t start, end, file_offset;
    struct object *object;
};

struct address_space {
    ARRAY(struct region) regions; /* in order, without overlaps */
    uint64_t version;             /* unique among all spaces, and new after each change */
    unsigned sharers;
    int64_t read_ns; /* live: when /proc was asked */
};

/* Start it zeroed. */
struct address_spaces {
    struct idmap by_pid;
    uint64_t last_version;
    size_t region_count;
};

void address_spaces_free(struct address_spaces *spaces);
/* False if that passes a limit; the process then has no mappings left. */
bool address_spaces_map(struct address_spaces *spaces, int32_t pid, struct region region);
void address_spaces_fork(struct address_spaces *spaces, int32_t parent_pid, int32_t child_pid);
void address_spaces_forget(struct address_spaces *spaces, int32_t pid);
/* Replaces what is known of a running process, unless it has gone. */
void address_spaces_read_proc(struct address_spaces *spaces, int32_t pid, struct objects *objects);

static inline struct address_space *address_space_of(const struct address_spaces *spaces,
                                                     int32_t pid)
{
    return idmap_get(&spaces->by_pid, (uint32_t)pid);
}

/* NULL if nothing is mapped there. `space` may be NULL. */
const struct region *address_space_find(const struct address_space *space, uint64_t address);
