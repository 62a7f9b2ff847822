#pragma once

/*
 * What people call the cgroup: "redis.service", "docker 3f2a1b9c0d12", "pod 7c1e44a0 3f2a1b9c0d12".
 * A path that is none of those stays as it is. The caller frees it, and it is still untrusted.
 */
char *cgroup_readable_name(const char *path);
