#include "symbols/address_space.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "symbols/regular_file.h"

#define REGIONS_PER_PROCESS_LIMIT 16384
#define REGIONS_LIMIT (1U << 20)
#define MAPS_FILE_LIMIT (64U << 20)

static void release(void *shared)
{
    struct address_space *space = shared;
    if (--space->sharers)
        return;
    free(space->regions.items);
    free(space);
}

void address_spaces_free(struct address_spaces *spaces)
{
    idmap_free(&spaces->by_pid, release);
}

void address_spaces_forget(struct address_spaces *spaces, int32_t pid)
{
    struct address_space *space = idmap_remove(&spaces->by_pid, (uint32_t)pid);
    if (!space)
        return;
    if (space->sharers == 1)
        spaces->region_count -= space->regions.count;
    release(space);
}

void address_spaces_fork(struct address_spaces *spaces, int32_t parent_pid, int32_t child_pid)
{
    if (parent_pid == child_pid)
        return;
    address_spaces_forget(spaces, child_pid);
    struct address_space *space = address_space_of(spaces, parent_pid);
    if (space) {
        space->sharers++;
        idmap_put(&spaces->by_pid, (uint32_t)child_pid, space);
    }
}

static struct address_space *unshared_space(struct address_spaces *spaces, int32_t pid)
{
    struct address_space *shared = address_space_of(spaces, pid);
    if (shared && shared->sharers == 1)
        return shared;
    struct address_space *space = xcalloc(1, sizeof *space);
    space->sharers = 1;
    for (size_t i = 0; shared && i < shared->regions.count; i++)
        *ARRAY_PUSH(space->regions) = shared->regions.items[i];
    spaces->region_count += space->regions.count;
    address_spaces_forget(spaces, pid);
    idmap_put(&spaces->by_pid, (uint32_t)pid, space);
    return space;
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->regions.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (space->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    if (!space)
        return NULL;
    size_t at = first_ending_after(space, address);
    bool inside = at < space->regions.count && space->regions.items[at].start <= address;
    return inside ? &space->regions.items[at] : NULL;
}

/* What sticks out of the new region on either side stays mapped. */
static void overlay(struct address_space *space, struct region region)
{
    ARRAY_RESERVE(space->regions, space->regions.count + 2);
    struct region *regions = space->regions.items;
    size_t first = first_ending_after(space, region.start);
    size_t after = first;
    while (after < space->regions.count && regions[after].start < region.end)
        after++;

    struct region pieces[3];
    size_t count = 0;
    if (first < after && regions[first].start < region.start) {
        pieces[count] = regions[first];
        pieces[count++].end = region.start;
    }
    pieces[count++] = region;
    if (first < after && regions[after - 1].end > region.end) {
        pieces[count] = regions[after - 1];
        pieces[count].file_offset += region.end - pieces[count].start;
        pieces[count++].start = region.end;
    }
    memmove(regions + first + count, regions + after,
            (space->regions.count - after) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    space->regions.count = space->regions.count - (after - first) + count;
}

bool address_spaces_map(struct address_spaces *spaces, int32_t pid, struct region region)
{
    if (region.end <= region.start)
        return true;
    struct address_space *space = unshared_space(spaces, pid);
    spaces->region_count -= space->regions.count;
    overlay(space, region);
    spaces->region_count += space->regions.count;
    space->version = ++spaces->last_version;
    if (space->regions.count <= REGIONS_PER_PROCESS_LIMIT && spaces->region_count <= REGIONS_LIMIT)
        return true;
    address_spaces_forget(spaces, pid);
    return false;
}

/* "7f46a000-7f46c000 r-xp 00028000 fe:01 1837 /usr/lib/libc.so.6" */
static void map_proc_line(struct address_spaces *spaces, int32_t pid, struct objects *objects,
                          char *line)
{
    struct region region = {.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return;
    region.end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6 || line[3] != 'x')
        return;
    region.file_offset = strtoull(line + 6, &line, 16);
    line += strspn(line, " ");
    line += strcspn(line, " ");
    struct mapping mapping = {.inode = strtoull(line, &line, 10)};
    line += strspn(line, " ");
    mapping.path = *line ? line : "//anon";
    region.object = objects_get(objects, &mapping);
    address_spaces_map(spaces, pid, region);
}

void address_spaces_read_proc(struct address_spaces *spaces, int32_t pid, struct objects *objects)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%" PRId32 "/maps", pid);
    size_t size = 0;
    char *text = read_regular_file(path, MAPS_FILE_LIMIT, &size);
    if (size) {
        address_spaces_forget(spaces, pid);
        char *rest;
        for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            map_proc_line(spaces, pid, objects, line);
    }
    free(text);
    unshared_space(spaces, pid)->read_ns = monotonic_now_ns();
}
