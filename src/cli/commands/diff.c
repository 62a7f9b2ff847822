#include "render/diff.h"
#include "cli/commands.h"
#include "cli/judging.h"

struct diff_settings {
    int64_t most_rows;
    struct limits limits;
};

static bool read_profile(struct request *request, enum side side, struct profile_view **view,
                         struct profile *profile, struct error *error)
{
    struct session_options options = {.file_wants = WANT_IRQS,
                                      .causes = true,
                                      .shows_open_waits = true,
                                      .path = request->paths[side],
                                      .live = !request->paths[side]};
    /* A command's threads are the victims of its own run only. */
    struct request own = *request;
    own.selection.command_only &= options.live;
    struct session *session = session_open(&own, &options, error);
    if (!session)
        return false;
    *view = profile_view_new(session_engine(session));
    bool ok = session_run(session, error);
    if (ok)
        *profile = profile_view_result(*view);
    session_close(session);
    return ok;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Our own name is what the command's process has until its exec. */
static bool is_of_command(const struct profile_group *group, const char **names, size_t count)
{
    return strcmp(group->name, "schedwhy") != 0 &&
           bsearch(&group->name, names, count, sizeof *names, by_name);
}

/* Against a command, the trace's other threads have not gone: they were not selected. */
static struct diff diff_command_threads(const struct profile profiles[2])
{
    size_t count = profiles[AFTER].group_count;
    const char **names = xcalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = profiles[AFTER].groups[i]->name;
    qsort(names, count, sizeof *names, by_name);
    struct profile narrowed[] = {profiles[BEFORE], profiles[AFTER]};
    struct profile_group **kept[2];
    for (enum side side = BEFORE; side <= AFTER; side++) {
        narrowed[side].groups = kept[side] =
            xcalloc(profiles[side].group_count + 1, sizeof *kept[side]);
        narrowed[side].group_count = 0;
        for (size_t i = 0; i < profiles[side].group_count; i++)
            if (is_of_command(profiles[side].groups[i], names, count))
                kept[side][narrowed[side].group_count++] = profiles[side].groups[i];
    }
    struct diff diff = diff_profiles(narrowed);
    free(kept[BEFORE]);
    free(kept[AFTER]);
    free(names);
    return diff;
}

static bool run_diff(struct request *request, void *data, struct error *error)
{
    struct diff_settings *settings = data;
    bool live = request->span.command || request->span.duration_ns != TIME_UNKNOWN;
    if (!request->paths[BEFORE] || !request->paths[AFTER] != live)
        return fail_usage(
            error, "diff needs two traces, or one and a live run with --duration or -- PROGRAM");
    struct profile_view *views[2] = {NULL, NULL};
    struct profile profiles[2];
    bool ok = read_profile(request, BEFORE, &views[BEFORE], &profiles[BEFORE], error) &&
              read_profile(request, AFTER, &views[AFTER], &profiles[AFTER], error);
    if (ok) {
        struct diff diff = request->selection.command_only ? diff_command_threads(profiles)
                                                           : diff_profiles(profiles);
        render_diff(request->out, (enum output_format)request->format, &diff,
                    settings->most_rows ? (size_t)settings->most_rows : SIZE_MAX);
        diff_test_limits(&diff, &settings->limits);
        enforce_limits(request, &settings->limits);
        diff_free(&diff);
    }
    profile_view_free(views[BEFORE]);
    profile_view_free(views[AFTER]);
    return ok;
}

#define SETTING(member) offsetof(struct diff_settings, member)

const struct command diff_command = {
    .name = "diff",
    .summary = "before and after: who waits more or less, and why",
    .operands = "BEFORE [AFTER | -- PROGRAM ARGS...]",
    .description =
        "Matches the threads of two traces by name and cgroup, and compares their waiting per "
        "second and its causes. "
        "With --duration or a program in place of AFTER, it compares with this machine now.\n\n"
        "Limits of --fail-over apply to AFTER. One more, growth=20%, fails if any name's waiting "
        "per second grew by more.",
    .examples =
        (const struct example[]){
            {"schedwhy diff --comm api before.swy after.swy",
             "Did the remedy help? Trust it more if the load is similar and the ranges do not "
             "overlap."},
            {"schedwhy diff --fail-over growth=20% base.swy new.swy",
             "For CI: exit 3 if any thread waits a fifth more than it did."},
            {0},
        },
    .options =
        (const struct option_spec[]){
            {"count", 'n', OPTION_COUNT, SETTING(most_rows), "N",
             "other changes listed in text (default: 8; 0 for all)", NULL},
            FAIL_OVER_OPTION(SETTING(limits)),
            {0},
        },
    .groups = TAKES_USUAL,
    .takes_two_paths = true,
    .defaults = &(const struct diff_settings){.most_rows = 8},
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
