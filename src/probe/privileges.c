#include "probe/privileges.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

static uint64_t effective_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capget, &header, sets);
    return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

/* For the calling thread. Nothing is left inheritable, which also empties the ambient set. */
static bool set_capabilities(uint64_t effective, uint64_t permitted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {(uint32_t)effective, (uint32_t)permitted, 0},
        {(uint32_t)(effective >> 32), (uint32_t)(permitted >> 32), 0},
    };
    return syscall(SYS_capset, &header, sets) == 0;
}

bool account_find(const char *user, struct account *account, struct error *error)
{
    int64_t number = 0;
    bool numeric = parse_count(user, UINT32_MAX - 1, &number);
    const struct passwd *entry = numeric ? getpwuid((uid_t)number) : getpwnam(user);
    if (!entry && !numeric)
        return fail(error, "there is no user '%s'", user);
    *account = entry ? (struct account){entry->pw_uid, entry->pw_gid}
                     : (struct account){(uid_t)number, (gid_t)number};
    return true;
}

bool privileges_can_change_user(void)
{
    uint64_t needed = CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID);
    /* In a user namespace that maps only root, setgroups() is refused. */
    return geteuid() == 0 && (effective_capabilities() & needed) == needed &&
           setgroups(0, NULL) == 0;
}

static bool become(const struct account *account)
{
    return prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) == 0 && setgroups(0, NULL) == 0 &&
           setresgid(account->gid, account->gid, account->gid) == 0 &&
           setresuid(account->uid, account->uid, account->uid) == 0 &&
           prctl(PR_SET_KEEPCAPS, 0L, 0L, 0L, 0L) == 0;
}

/* Before Linux 5.19, kernel.unprivileged_bpf_disabled refuses every command, not just loading. */
static bool bpf_is_refused(void)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    return bpf_obj_get_info_by_fd(-1, &info, &size) != 0 && errno == EPERM;
}

bool privileges_drop(const struct account *account, bool probing, struct error *error)
{
    uint64_t held = effective_capabilities();
    uint64_t for_bpf = held & CAPABILITY(held & CAPABILITY(CAP_BPF) ? CAP_BPF : CAP_SYS_ADMIN);
    /* This needs CAP_SETPCAP. Without it, no_new_privs alone keeps them from coming back. */
    for (long number = 0; prctl(PR_CAPBSET_DROP, number, 0L, 0L, 0L) == 0; number++)
        continue;
    if (account && account->uid != geteuid() && !become(account))
        return fail_errno(error, "cannot become user %u", (unsigned)account->uid);
    if (!set_capabilities(0, for_bpf))
        return fail_errno(error, "cannot drop privileges");
    uint64_t kept = probing && bpf_is_refused() ? for_bpf : 0;
    /* Other processes of the same user must not reach the probe through ptrace or /proc. */
    return (set_capabilities(kept, kept) && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
            prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) == 0) ||
           fail_errno(error, "cannot drop privileges");
}

void privileges_drop_in_thread(void)
{
    /* The same call has just worked in the thread that started this one. */
    set_capabilities(0, 0);
}
