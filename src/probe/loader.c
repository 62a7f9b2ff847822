#include "probe/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/kernel_types.h"
#include "probe/live.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
/* The kernel gives the initial namespaces fixed inode numbers. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define INITIAL_USER_NAMESPACE 0xeffffffdU

_Static_assert(PROBE_OUTSIDE_ID_BASE == OUTSIDE_ID_BASE, "BPF's copy is out of step");
_Static_assert((int)PROBE_CONTEXT_TASK == CONTEXT_TASK &&
                   (int)PROBE_CONTEXT_SOFTIRQ == CONTEXT_SOFTIRQ &&
                   (int)PROBE_CONTEXT_HARDIRQ == CONTEXT_HARDIRQ &&
                   (int)PROBE_CONTEXT_NMI == CONTEXT_NMI,
               "BPF's copy is out of step");

/* The inode number of a namespace of ours, or 0 if it is the initial one or cannot be seen. */
static uint32_t nested_namespace(const char *path, uint32_t initial)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != initial ? (uint32_t)status.st_ino : 0;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1);
}

bool live_available(struct error *error)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return fail(error, "live tracing needs privilege: run it with sudo, or grant it CAP_BPF "
                           "and CAP_PERFMON");
    if (nested_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
        return fail(error, "live tracing needs privilege that a user namespace cannot give: run it "
                           "with sudo on the host, or in a container that is not rootless");
    if (access(KERNEL_BTF, R_OK) != 0)
        return fail(error, "live tracing needs " KERNEL_BTF ": mount /sys, or boot Linux 5.10 or "
                           "later built with CONFIG_DEBUG_INFO_BTF=y");
    return true;
}

__attribute__((format(printf, 2, 0))) static int print_message(enum libbpf_print_level level,
                                                               const char *format, va_list args)
{
    (void)level;
    return vfprintf(stderr, format, args);
}

void loader_begin(struct loader *loader, bool verbose)
{
    libbpf_set_print(verbose ? print_message : NULL);
    memset(loader, 0, sizeof *loader);
    loader->open_options.sz = sizeof loader->open_options;
    /* libbpf takes types only from a path, which it opens when it loads. */
    loader->types_fd = memfd_create("kernel types", MFD_CLOEXEC);
    snprintf(loader->types_path, sizeof loader->types_path, "/proc/self/fd/%d", loader->types_fd);
    struct rlimit file_size;
    if (access(loader->types_path, R_OK) != 0 || getrlimit(RLIMIT_FSIZE, &file_size) != 0 ||
        file_size.rlim_cur != RLIM_INFINITY) {
        loader_end(loader);
        snprintf(loader->types_path, sizeof loader->types_path, KERNEL_BTF);
    }
    loader->open_options.btf_custom_path = loader->types_path;
}

void loader_end(struct loader *loader)
{
    if (loader->types_fd >= 0)
        close(loader->types_fd);
    loader->types_fd = -1;
}

/* A variable's offset in each CPU's area, or -1. */
static int64_t per_cpu_offset(const struct btf *btf, const struct btf_type *area, const char *name)
{
    const struct btf_var_secinfo *variables = btf_var_secinfos(area);
    for (unsigned i = 0; i < btf_vlen(area); i++)
        if (!strcmp(btf__name_by_offset(btf, btf__type_by_id(btf, variables[i].type)->name_off),
                    name))
            return variables[i].offset;
    return -1;
}

static void find_preempt_count(const struct btf *btf, struct kernel_view *view)
{
    int area_id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
    if (area_id < 0)
        return;
    const struct btf_type *area = btf__type_by_id(btf, (unsigned)area_id);
    int64_t rq = per_cpu_offset(btf, area, "runqueues");
    int64_t count = per_cpu_offset(btf, area, "__preempt_count");
    /* From 6.2 to 6.14 it is in a structure, after the pointer to the current task. */
    if (count < 0 && (count = per_cpu_offset(btf, area, "pcpu_hot")) >= 0)
        count += (int64_t)sizeof(uint64_t);
    if (rq >= 0 && count >= 0)
        view->preempt_count_from_rq = count - rq;
    /* Kernels that count how often interrupts were disabled took a byte for that. */
    if (per_cpu_offset(btf, area, "local_interrupt_disable_state") >= 0)
        view->hardirq_shift += 8;
}

/* Old BTF has no per-CPU variables, but the symbols of such a kernel begin with their offsets. */
static int64_t preempt_count_from_rq_by_symbols(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return 0;
    /* Without CAP_SYSLOG every address reads as 0. */
    uint64_t rq = 0, count = 0;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        char *rest;
        uint64_t offset = strtoull(line, &rest, 16);
        if (strncmp(rest, " A ", 3) != 0)
            break;
        if (!strcmp(rest, " A runqueues\n"))
            rq = offset;
        else if (!strcmp(rest, " A __preempt_count\n"))
            count = offset;
    }
    fclose(file);
    return rq && count ? (int64_t)(count - rq) : 0;
}

uint32_t loader_pid_namespace(void)
{
    return nested_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

/* From Linux 6.16 the file can be mapped, which is faster than the page that each read gives. */
static struct btf *parse_kernel_types(void)
{
    int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (mapped == MAP_FAILED)
        return btf__parse_raw(KERNEL_BTF);
    struct btf *btf = btf__new(mapped, (uint32_t)size);
    munmap(mapped, size);
    return btf;
}

static bool write_excerpt(int fd, const struct btf *kernel, const struct bpf_object *object)
{
    struct btf *excerpt = kernel_types_excerpt(kernel, bpf_object__btf(object));
    uint32_t size;
    const void *bytes = excerpt ? btf__raw_data(excerpt, &size) : NULL;
    bool written = bytes && write_all(fd, bytes, size);
    btf__free(excerpt);
    return written;
}

bool loader_study_kernel(const struct loader *loader, const struct bpf_object *object,
                         struct kernel_view *view, struct error *error)
{
    struct btf *btf = parse_kernel_types();
    if (!btf)
        return loader_fail(error, "prepare");
    *view = (struct kernel_view){.hardirq_shift = 16, .pid_namespace = loader_pid_namespace()};
    find_preempt_count(btf, view);
    if (!view->preempt_count_from_rq)
        view->preempt_count_from_rq = preempt_count_from_rq_by_symbols();
    bool ok = loader->types_fd < 0 || write_excerpt(loader->types_fd, btf, object) ||
              loader_fail(error, "prepare");
    btf__free(btf);
    return ok;
}

static bool kernel_is_too_old(const char *release)
{
    char *dot;
    long major = strtol(release, &dot, 10);
    return major < 5 || (major == 5 && *dot == '.' && strtol(dot + 1, NULL, 10) < 10);
}

bool loader_fail(struct error *error, const char *step)
{
    int cause = errno;
    struct utsname system;
    uname(&system);
    if (kernel_is_too_old(system.release))
        return fail(error,
                    "live tracing needs Linux 5.10 or later: on %s, record with `perf sched "
                    "record` and give schedwhy the file",
                    system.release);
    if (cause == EPERM)
        return fail(error,
                    "the kernel would not let schedwhy %s its probe: allow bpf() in the seccomp "
                    "or security policy, leave lockdown=confidentiality, or on Linux 5.10 raise "
                    "`ulimit -l`",
                    step);
    return fail(error, "cannot %s the probe on Linux %s: %s (--verbose shows why)", step,
                system.release, strerror(cause));
}

uint64_t loader_program_misses(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    int fd = bpf_program__fd(program);
    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

uint64_t loader_recursion_misses(const struct bpf_object *object)
{
    uint64_t misses = 0;
    struct bpf_program *program = NULL;
    while ((program = bpf_object__next_program(object, program)))
        misses += loader_program_misses(program);
    return misses;
}

/* Replacing a map inside another returns only once every running BPF program has finished. */
bool loader_wait_for_hooks(struct error *error)
{
    int inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);
    if (inner < 0)
        return loader_fail(error, "read");
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (uint32_t)inner);
    int outer =
        bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, sizeof(int), sizeof(int), 1, &options);
    bool waited = (outer >= 0 && bpf_map_update_elem(outer, &(int){0}, &inner, BPF_ANY) == 0) ||
                  loader_fail(error, "read");
    if (outer >= 0)
        close(outer);
    close(inner);
    return waited;
}

int64_t loader_clock_offset_ns(void)
{
    static const char clock_name[] = "monotonic";
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    if (!file)
        return 0;
    char line[128];
    int64_t offset_ns = 0;
    if (fgets(line, sizeof line, file) && !strncmp(line, clock_name, strlen(clock_name))) {
        char *rest;
        offset_ns = strtoll(line + strlen(clock_name), &rest, 10) * NS_PER_S;
        offset_ns += strtoll(rest, NULL, 10);
    }
    fclose(file);
    return offset_ns;
}
