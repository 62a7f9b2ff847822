#include "probe/cgroupfs.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/memory.h"

/* mountinfo writes a space, a tab, a newline and a backslash in octal. */
static void unescape(char to[PATH_MAX], const char *from)
{
    size_t length = 0;
    while (*from && length < PATH_MAX - 1) {
        bool octal = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        to[length++] =
            (char)(octal ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        from += octal ? 4 : 1;
    }
    to[length] = '\0';
}

static bool lists_cpu(char *options)
{
    for (const char *option; (option = strsep(&options, ",\n"));)
        if (!strcmp(option, "cpu"))
            return true;
    return false;
}

/* ID PARENT DEVICE ROOT DIRECTORY OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS */
static bool parse_mount(char *line, bool v1, struct cgroup_mount *mount)
{
    const char *type = v1 ? " - cgroup " : " - cgroup2 ";
    char *tail = strstr(line, type);
    if (!tail || (v1 && !lists_cpu(strrchr(tail, ' ') + 1)))
        return false;
    const char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    mount->v1 = v1;
    unescape(mount->root, fields[3]);
    unescape(mount->directory, fields[4]);
    return true;
}

/* Of several mounts, the one that shows the most. */
static bool find_mount(bool v1, struct cgroup_mount *best)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    if (!file)
        return false;
    bool found = false;
    char *line = NULL;
    size_t capacity = 0;
    struct cgroup_mount mount;
    while (getline(&line, &capacity, file) > 0) {
        if (parse_mount(line, v1, &mount) && (!found || strlen(mount.root) < strlen(best->root))) {
            *best = mount;
            found = true;
        }
    }
    free(line);
    fclose(file);
    return found;
}

bool cgroupfs_find(struct cgroup_mount *mount)
{
    return find_mount(true, mount) || find_mount(false, mount);
}

static bool directory_in(const struct cgroup_mount *mount, const char *directory,
                         struct cgroup_ref *cgroup)
{
    struct stat top, status;
    if (stat(mount->directory, &top) != 0 || stat(directory, &status) != 0 ||
        status.st_dev != top.st_dev || !S_ISDIR(status.st_mode))
        return false;
    cgroup->id = status.st_ino;
    cgroup->v1 = mount->v1;
    return realpath(directory, cgroup->directory) != NULL;
}

static bool path_in(const struct cgroup_mount *mount, const char *path, struct cgroup_ref *cgroup)
{
    size_t root_length = strlen(mount->root);
    if (!strncmp(path, mount->root, root_length) &&
        (!path[root_length] || path[root_length] == '/'))
        path += root_length;
    char *directory = xformat("%s/%s", mount->directory, path);
    bool found = directory_in(mount, directory, cgroup);
    free(directory);
    return found;
}

bool cgroupfs_resolve(const char *path, struct cgroup_ref *cgroup, struct error *error)
{
    struct cgroup_mount mount;
    bool mounted = false;
    for (int v1 = 1; v1 >= 0; v1--) {
        if (!find_mount(v1, &mount))
            continue;
        mounted = true;
        if (directory_in(&mount, path, cgroup) || path_in(&mount, path, cgroup))
            return true;
    }
    struct statfs system;
    if (statfs(path, &system) == 0 && system.f_type == CGROUP_SUPER_MAGIC)
        return fail(error, "'%s' is not a cgroup of the cpu controller or of cgroup v2", path);
    if (!mounted)
        return fail(error, "cannot look for the cgroup '%s': mount cgroup2 on /sys/fs/cgroup",
                    path);
    return fail(error, "there is no cgroup '%s'", path);
}
