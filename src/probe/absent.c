/* In place of this folder, in a build without libbpf. No probe opens, so none is used. */

#include <stdlib.h>

#include "probe/count.h"

bool live_available(struct error *error)
{
    return fail(error, "this schedwhy was built without the live probe, so name a trace to read");
}

struct source *live_open(const struct live_options *options, struct error *error)
{
    (void)options;
    live_available(error);
    return NULL;
}

int live_command_status(const struct source *source)
{
    (void)source;
    abort();
}

struct count_probe *count_open(const struct count_options *options, struct error *error)
{
    (void)options;
    live_available(error);
    return NULL;
}

void count_close(struct count_probe *probe)
{
    (void)probe;
}

enum count_progress count_poll(struct count_probe *probe, int64_t until_ns,
                               const struct count_sink *sink, struct error *error)
{
    (void)probe, (void)until_ns, (void)sink, (void)error;
    abort();
}

bool count_collect(struct count_probe *probe, const struct count_sink *sink, struct error *error)
{
    (void)probe, (void)sink, (void)error;
    abort();
}

struct count_losses count_losses(struct count_probe *probe)
{
    (void)probe;
    abort();
}
