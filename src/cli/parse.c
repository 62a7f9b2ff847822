#include <getopt.h>
#include <unistd.h>

#include "cli/options.h"
#include "cli/suggest.h"

enum {
    OPERAND = 1,
    HELP = 'h',
    VERSION = 256,
    FIRST_OFFERED,
};

static bool store_choice(int *field, const struct offered_option *option, const char *value,
                         struct error *error)
{
    const char *choice = option->spec->value_name;
    for (*field = 0; *choice; (*field)++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncmp(value, choice, length) == 0)
            return true;
        choice += length + (choice[length] == '|');
    }
    return fail_usage(error, "--%s takes %s, not '%s'", option->name, option->spec->value_name,
                      value);
}

bool parse_threshold(void *field, const char *value, struct error *error)
{
    return parse_duration(value, 0, field) ||
           fail_usage(error, "'%s' is not a time with a unit, such as 20ms", value);
}

static bool add_path(struct request *request, const char *path, struct error *error)
{
    const struct command *command = request->command;
    size_t most = command->takes_two_paths ? 2 : (command->groups & TAKES_INPUT) != 0;
    for (size_t i = 0; i < most; i++)
        if (!request->paths[i]) {
            request->paths[i] = path;
            return true;
        }
    return fail_usage(error, "unexpected operand '%s'%s", path,
                      most == 1 ? ": one trace is already named" : "");
}

static bool store(struct request *request, void *settings, const struct offered_option *option,
                  const char *value, struct error *error)
{
    void *field = (char *)(option->common ? request : settings) + option->spec->offset;
    if (field == request->paths)
        return add_path(request, value, error);
    switch (option->spec->kind) {
    case OPTION_FLAG:
        return *(bool *)field = true;
    case OPTION_COUNT:
        return parse_count(value, INT64_MAX, field) ||
               fail_usage(error, "--%s takes a whole number, not '%s'", option->name, value);
    case OPTION_DURATION:
        return parse_duration(value, NS_PER_S, field) ||
               fail_usage(error, "--%s takes a time such as 500us, 20ms or 5s, not '%s'",
                          option->name, value);
    case OPTION_CHOICE:
        return store_choice(field, option, value, error);
    case OPTION_PARSED:
        return option->spec->parse(field, value, error);
    default:
        *(const char **)field = value;
        return true;
    }
}

static bool add_operand(struct request *request, const char *word, struct error *error)
{
    int64_t ignored;
    /* perf takes `-i FILE latency`, which here would run the default command on two files. */
    if (request->command == commands[0] && command_named(word) && access(word, F_OK) != 0)
        return fail_usage(error, "the command comes first, as in `schedwhy %s -i FILE`", word);
    if (!request->command->most_numbers || !parse_duration(word, 1, &ignored))
        return add_path(request, word, error);
    for (size_t i = 0; i < request->command->most_numbers; i++)
        if (!request->numbers[i]) {
            request->numbers[i] = word;
            return true;
        }
    return fail_usage(error, "unexpected number '%s'; name a file of that name with -i", word);
}

static bool refuse_option(const char *word, const struct option *known, struct error *error)
{
    if (optopt && optopt < VERSION && strncmp(word, "--", 2) != 0)
        return fail_usage(error, "unknown option -%c", optopt);
    if (optopt && strchr(word, '='))
        return fail_usage(error, "%.*s takes no value", (int)strcspn(word, "="), word);
    struct suggestion suggestion = {.typed = word + strspn(word, "-")};
    for (; known->name; known++)
        suggestion_consider(&suggestion, known->name);
    if (suggestion.best)
        return fail_usage(error, "unknown option %s; did you mean --%s?", word, suggestion.best);
    return fail_usage(error, "unknown option %s", word);
}

/* Takes `-- COMMAND` off the end. To a command that runs none, "--" only ends the options. */
static bool split_command(int *argc, char **argv, struct request *request, struct error *error)
{
    for (int i = 1; i < *argc && (request->command->groups & TAKES_LIVE); i++)
        if (strcmp(argv[i], "--") == 0) {
            *argc = i;
            request->span.command = argv + i + 1;
            return argv[i + 1] || fail_usage(error, "no command follows --");
        }
    return true;
}

static bool check_source(struct request *request, struct error *error)
{
    const char *path = request->paths[request->command->takes_two_paths];
    if (path && request->span.command)
        return fail_usage(error, "name a trace or a command to run, not both");
    if (path && request->span.duration_ns != TIME_UNKNOWN)
        return fail_usage(
            error, "--duration is for a live run; for the start of a trace use --time ,+SECONDS");
    if (request->span.duration_ns == 0)
        return fail_usage(error, "--duration must be more than zero");
    request->selection.command_only = request->span.command && !request->all_tasks;
    return true;
}

/* musl's getopt_long() would take a lone "-" for the end of the options. */
static int next_word(int argc, char **argv, const char *letters, const struct option *known)
{
    if (optind >= argc || strcmp(argv[optind], "-") != 0)
        return getopt_long(argc, argv, letters, known, NULL);
    optarg = argv[optind++];
    return OPERAND;
}

/* bcc's tools get these from argp. They count only where the command has no such option. */
static int with_argp_spellings(int found, const char *word)
{
    if (found != '?')
        return found;
    if (optopt == 'V')
        return VERSION;
    return optopt == '?' || strcmp(word, "--usage") == 0 ? HELP : found;
}

enum parse_result parse_arguments(int argc, char **argv, struct request *request, void *settings,
                                  struct error *error)
{
    struct offered_option offered[MOST_OPTIONS];
    size_t count = offered_options(request->command, offered);
    struct option known[MOST_OPTIONS + 3] = {{"help", 0, NULL, HELP},
                                             {"version", 0, NULL, VERSION}};
    char letters[2 * MOST_OPTIONS + 4] = "-:h", *letters_end = letters + 3;
    for (size_t i = 0; i < count; i++) {
        int takes_value = offered[i].spec->kind != OPTION_FLAG;
        known[i + 2] = (struct option){offered[i].name, takes_value, NULL, FIRST_OFFERED + (int)i};
        if (offered[i].letter)
            letters_end =
                stpcpy(letters_end, (char[]){offered[i].letter, takes_value ? ':' : 0, 0});
    }

    bool ok = split_command(&argc, argv, request, error);
    for (int found; ok && (found = next_word(argc, argv, letters, known)) != -1;) {
        found = with_argp_spellings(found, argv[optind - 1]);
        if (found == HELP || found == VERSION)
            return found == HELP ? PARSE_HELP : PARSE_VERSION;
        if (found == OPERAND)
            ok = add_operand(request, optarg, error);
        else if (found == ':')
            ok = fail_usage(error, "%s needs a value", argv[optind - 1]);
        else if (found == '?')
            ok = refuse_option(argv[optind - 1], known, error);
        for (size_t i = 0; i < count; i++)
            if (found == offered[i].letter || found == FIRST_OFFERED + (int)i)
                ok = store(request, settings, &offered[i], optarg, error);
    }
    while (ok && optind < argc)
        ok = add_path(request, argv[optind++], error);
    return ok && check_source(request, error) ? PARSE_RUN : PARSE_FAILED;
}
