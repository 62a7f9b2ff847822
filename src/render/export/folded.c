/* Lines for flame graph tools: "victim;frames...;cause;culprit nanoseconds". */

#include <inttypes.h>

#include "render/escape.h"
#include "render/export/exporter.h"
#include "render/verdict.h"

struct folded_exporter {
    struct exporter exporter;
    const struct export_job *job;
    struct flames *flames;
};

/* The tools skip a line that starts with #, trim spaces, and take a last number for a count. */
static void put_frame(struct out *out, const char *name)
{
    char *text = escaped_name(*name ? name : NULL);
    const char *tail = text + strlen(text);
    while (tail > text && strchr("0123456789. ", tail[-1]))
        tail--;
    for (const char *at = text; *at; at++) {
        if (*at == ';' || (*at == '#' && at == text) || (*at == ' ' && (at == text || at >= tail)))
            out_printf(out, "\\x%02x", (unsigned)*at);
        else
            out_char(out, *at);
    }
    free(text);
}

/* Outermost first, down to the scheduler: what lies below that is the tracer's own code. */
static void put_stack(struct out *out, const struct stacks *stacks, uint32_t stack)
{
    const struct frame *frames;
    for (size_t depth = stacks_get(stacks, stack, &frames); depth--;) {
        const struct frame *frame = &frames[depth];
        if (frame->in_kernel && frame->symbol && strcmp(frame->symbol, "__schedule") == 0)
            return;
        out_char(out, ';');
        if (frame->symbol)
            put_frame(out, frame->symbol);
        else
            out_printf(out, "0x%" PRIx64, frame->address);
    }
}

static bool folded_finish(struct exporter *exporter, struct export_caveats *caveats,
                          struct error *error)
{
    (void)error;
    struct folded_exporter *folded = (struct folded_exporter *)exporter;
    struct out *out = folded->job->out;
    struct flames_result result = flames_result(folded->flames);
    for (size_t i = 0; i < result.count; i++) {
        const struct flame *flame = &result.flames[i];
        put_frame(out, flame->victim);
        if (flame->stack != NO_STACK)
            put_stack(out, engine_facts(folded->job->engine)->stacks, flame->stack);
        out_char(out, ';');
        out_text(out, cause_name(flame->cause));
        if (flame->culprit) {
            out_char(out, ';');
            put_frame(out, flame->culprit);
        }
        out_char(out, ' ');
        out_int(out, flame->ns, 0);
        out_char(out, '\n');
    }
    *caveats = (struct export_caveats){result.sampled_waits, result.overflowed};
    return true;
}

static void folded_close(struct exporter *exporter)
{
    flames_free(((struct folded_exporter *)exporter)->flames);
    free(exporter);
}

struct exporter *folded_exporter_new(const struct export_job *job, struct error *error)
{
    (void)error;
    struct folded_exporter *folded = xmalloc(sizeof *folded);
    *folded = (struct folded_exporter){
        {folded_finish, folded_close, false}, job, flames_new(job->engine, job->unit)};
    return &folded->exporter;
}
