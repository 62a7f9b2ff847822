#include "view/cgroup_name.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define SHORT_CONTAINER_ID 12
#define SHORT_POD_ID 8

static const char *find_container_id(const char *path)
{
    const char *found = NULL;
    for (const char *at = path; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == CONTAINER_ID_LENGTH)
            found = at;
        at += MAX(length, 1);
    }
    return found;
}

static const char *find_pod_id(const char *path)
{
    const char *at = strstr(path, "kubepods");
    while (at && (at = strstr(at + 1, "pod")))
        if (strspn(at + 3, HEX_DIGITS) >= SHORT_POD_ID)
            return at + 3;
    return NULL;
}

static const char *runtime_of(const char *path)
{
    static const char *const marks[][2] = {
        {"docker", "docker"}, {"libpod", "podman"}, {"crio", "cri-o"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(path, marks[i][0]))
            return marks[i][1];
    return "container";
}

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t suffix_length = strlen(suffix);
    return length > suffix_length &&
           memcmp(text + length - suffix_length, suffix, suffix_length) == 0;
}

/* systemd writes "-" and other special bytes as \xNN. */
static char *unescaped(const char *text, size_t length)
{
    char *name = xstrndup(text, length), *to = name;
    for (const char *at = name; *at; to++) {
        bool escape = at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
                      isxdigit((unsigned char)at[3]);
        long byte = escape ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0;
        *to = (char)(byte ? byte : *at);
        at += byte ? 4 : 1;
    }
    *to = '\0';
    return name;
}

char *cgroup_readable_name(const char *path)
{
    const char *container = find_container_id(path), *pod = find_pod_id(path);
    if (pod)
        return xformat("pod %.*s%s%.*s", SHORT_POD_ID, pod, container ? " " : "",
                       SHORT_CONTAINER_ID, container ? container : "");
    if (container)
        return xformat("%s %.*s", runtime_of(path), SHORT_CONTAINER_ID, container);
    const char *lxc = strstr(path, "/lxc.payload.");
    if (lxc) {
        lxc += strlen("/lxc.payload.");
        return xformat("lxc %.*s", (int)strcspn(lxc, "/"), lxc);
    }
    /* From the innermost unit on, so that a service's own subgroups stay apart. */
    const char *unit = NULL;
    for (const char *at = path; *at;) {
        size_t length = strcspn(at, "/");
        if (ends_with(at, length, ".service") || ends_with(at, length, ".scope") ||
            ends_with(at, length, ".slice"))
            unit = at;
        at += MAX(length, 1);
    }
    return unit ? unescaped(unit, strlen(unit)) : xstrdup(path);
}
