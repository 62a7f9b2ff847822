#include "cli/flight_options.h"

#include <ctype.h>

#define DEFAULT_KEEP_NS (5 * NS_PER_S)
#define DEFAULT_MOST_FILES 20
#define DEFAULT_MOST_BYTES (INT64_C(512) << 20)
#define DEFAULT_MEMORY_BYTES (INT64_C(16) << 20)
/* Several chunks. */
#define LEAST_BYTES (INT64_C(1) << 20)

bool parse_file_count(void *field, const char *value, struct error *error)
{
    return (parse_count(value, INT32_MAX, field) && *(int64_t *)field > 0) ||
           fail_usage(error, "'%s' is not a number of files, from 1 up", value);
}

bool parse_flight_size(void *field, const char *value, struct error *error)
{
    static const char units[] = "KMGT";
    size_t digits = strspn(value, "0123456789");
    const char *rest = value + digits;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    rest += unit != NULL;
    char *number = xstrndup(value, digits);
    int64_t count;
    bool ok = (!*rest || !strcmp(rest, "B") || !strcmp(rest, "iB")) &&
              parse_count(number, INT64_MAX >> shift, &count) && count << shift >= LEAST_BYTES;
    free(number);
    if (!ok)
        return fail_usage(error, "'%s' is not a size of at least 1M, such as 64M or 2G", value);
    *(int64_t *)field = count << shift;
    return true;
}

bool wants_flight(const struct flight_options *given)
{
    return given->trigger_ns != TIME_UNKNOWN || given->keep_ns != TIME_UNKNOWN;
}

bool check_flight_options(const struct flight_options *given, struct error *error)
{
    return wants_flight(given) ||
           !(given->files.most_files || given->files.most_bytes || given->memory_bytes) ||
           fail_usage(error, "--max-files, --max-size and --memory need --trigger or --keep");
}

static void tell(void *request, const char *news)
{
    note(request, "%s", news);
}

struct flight *open_flight(struct request *request, const struct flight_options *given,
                           struct error *error)
{
    const struct capture_options *files = &given->files;
    struct flight_options options = {
        .trigger_ns = given->trigger_ns,
        .keep_ns = given->keep_ns != TIME_UNKNOWN ? given->keep_ns : DEFAULT_KEEP_NS,
        .memory_bytes = given->memory_bytes ? given->memory_bytes : DEFAULT_MEMORY_BYTES,
        .files = {files->path, files->most_files ? files->most_files : DEFAULT_MOST_FILES,
                  files->most_bytes ? files->most_bytes : DEFAULT_MOST_BYTES, request, tell},
    };
    flight_save_on_signal();
    return flight_new(&options, error);
}
