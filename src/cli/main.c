#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/suggest.h"

static const struct command *drop_in_named(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (strcmp(name, runqlat_command.name) == 0)
        return &runqlat_command;
    return strcmp(name, runqslower_command.name) == 0 ? &runqslower_command : NULL;
}

static bool refuse_command(const char *word, struct error *error)
{
    struct suggestion suggestion = {.typed = word};
    for (const struct command *const *command = commands; *command; command++)
        suggestion_consider(&suggestion, (*command)->name);
    if (suggestion.best)
        return fail_usage(error, "no command or file '%s'; did you mean '%s'?", word,
                          suggestion.best);
    return fail_usage(error, "no command or file '%s'", word);
}

static bool run_command(struct request *request, int argc, char **argv, const char *invoked,
                        struct error *error)
{
    const struct command *command = request->command;
    void *settings = xcalloc(1, command->settings_size);
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);
    enum parse_result parsed = parse_arguments(argc, argv, request, settings, error);
    if (parsed == PARSE_HELP)
        help_command(request->out, command, invoked);
    else if (parsed == PARSE_VERSION)
        out_text(request->out, "schedwhy " SCHEDWHY_VERSION "\n");
    bool ok = parsed == PARSE_RUN ? command->run(request, settings, error) : parsed != PARSE_FAILED;
    free(settings);
    return ok;
}

/* Sets `*invoked` to what the user should type before --help. */
static bool dispatch(struct request *request, int argc, char **argv, char **invoked,
                     struct error *error)
{
    if ((request->command = drop_in_named(argv[0]))) {
        *invoked = xstrdup(request->command->name);
        return run_command(request, argc, argv, *invoked, error);
    }
    const char *first = argc > 1 ? argv[1] : "-";
    bool asks_help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    const struct command *named = command_named(asks_help && argc > 2 ? argv[2] : first);
    *invoked = named ? xformat("schedwhy %s", named->name) : xstrdup("schedwhy");
    if (asks_help) {
        if (named)
            help_command(request->out, named, *invoked);
        else
            help_overview(request->out);
        return true;
    }
    if (!named && *first != '-' && !strpbrk(first, "./") && access(first, F_OK) != 0)
        return refuse_command(first, error);
    request->command = named ? named : commands[0];
    return run_command(request, argc - !!named, argv + !!named, *invoked, error);
}

int main(int argc, char **argv)
{
    struct request request = {
        .selection = SELECT_ALL,
        .span = {TIME_UNKNOWN, NULL},
        .out = out_to_fd(STDOUT_FILENO),
    };
    struct error error = {0};
    char *invoked = NULL;
    bool ok = argc > 0 && dispatch(&request, argc, argv, &invoked, &error);
    if (!out_flush(request.out)) {
        errno = request.out->write_errno;
        ok = fail_errno(&error, "cannot write the output");
    }
    if (!ok) {
        note(&request, "%s", error.message);
        if (error.wrong_usage)
            note(&request, "see `%s --help`", invoked);
        request.exit_status = error.wrong_usage ? EXIT_WRONG_USAGE : EXIT_FAILED;
    }
    free(invoked);
    selection_free(&request.selection);
    out_free(request.out);
    return request.exit_status;
}
