#include "source/format.h"

#include <string.h>

/* Those with a magic number first, and text, which has none, last. */
static const struct format *const formats[] = {
    &perf_format, &tracedat_format, &swy_format, &perfetto_format, &text_format,
};

static struct source *open_by_content(struct input *input, const struct read_options *options,
                                      struct error *error)
{
    if (input_is_directory(input))
        return perf_format.open(input, options, error);

    const uint8_t *head;
    size_t size = input_peek(input, FORMAT_HEAD_SIZE, &head);
    for (size_t i = 0; size && i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(head, MIN(size, FORMAT_HEAD_SIZE)))
            return formats[i]->open(input, options, error);

    if (input_damage(input))
        fail(error, "%s", input_damage(input));
    else if (!size)
        fail(error, "it is empty");
    else
        fail(error, "not a trace that schedwhy reads: expected perf.data, trace.dat, Perfetto, "
                    ".swy, or the text of ftrace, trace-cmd, perf script or btrace");
    return NULL;
}

struct source *source_open(struct input *input, const struct read_options *options,
                           struct error *error)
{
    struct source *source = open_by_content(input, options, error);
    const char *damage = input_damage(input);
    /* The reader saw only that the bytes end early. */
    if (!source && damage && !strstr(error->message, damage))
        fail(error, "%s; as a result, %s", damage, error->message);
    return source;
}
