#include "record/captures.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "record/destination.h"
#include "source/swy/file.h"

/* Room for the facts and the index that end a file. */
#define ENDING_BYTES (64 << 10)

struct saved_file {
    struct created_file file;
    uint64_t size;
};

struct captures {
    struct capture_options options;
    struct destination *destination;
    struct capture_totals totals;
    ARRAY(struct saved_file) saved; /* oldest first */
    uint64_t saved_bytes;

    struct created_file current;
    struct swy_file *file;
    const struct trace_facts *trace_facts;
    struct trace_facts facts; /* a shallow copy, with only this file's losses */
    struct error error;
    uint64_t lost_before;
    bool is_empty, skipping_keyframe;
};

static void tell(const struct captures *captures, const char *format, ...) PRINTF_LIKE(2);

static void tell(const struct captures *captures, const char *format, ...)
{
    char news[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(news, sizeof news, format, args);
    va_end(args);
    captures->options.tell(captures->options.self, news);
}

struct captures *captures_new(const struct capture_options *options, struct error *error)
{
    struct captures *captures = xcalloc(1, sizeof *captures);
    captures->options = *options;
    captures->destination = destination_open(options->path, error);
    if (captures->destination && destination_check_writable(captures->destination, error))
        return captures;
    captures_free(captures);
    return NULL;
}

void captures_free(struct captures *captures)
{
    if (!captures)
        return;
    for (size_t i = 0; i < captures->saved.count; i++)
        free(captures->saved.items[i].file.path);
    free(captures->saved.items);
    destination_close(captures->destination);
    free(captures);
}

static void remove_oldest(struct captures *captures)
{
    struct saved_file *oldest = captures->saved.items;
    if (destination_remove(captures->destination, &oldest->file)) {
        captures->totals.removed++;
        tell(captures, "removed %s, the oldest, to stay within --max-files and --max-size",
             oldest->file.path);
    }
    captures->saved_bytes -= oldest->size;
    free(oldest->file.path);
    memmove(oldest, oldest + 1, --captures->saved.count * sizeof *oldest);
}

static void refresh_facts(struct captures *captures)
{
    struct trace_facts *facts = &captures->facts;
    *facts = *captures->trace_facts;
    facts->unplaced_lost_events -= MIN(facts->unplaced_lost_events, captures->lost_before);
}

bool capture_begin(struct captures *captures, const struct trace_facts *facts,
                   const struct kept_chunk *start)
{
    if (!destination_create_numbered(captures->destination, &captures->current, &captures->error))
        return false;
    captures->trace_facts = facts;
    captures->lost_before = start->chunk.kind == SWY_KEYFRAME ? start->unplaced_lost_events : 0;
    captures->is_empty = true;
    refresh_facts(captures);
    captures->file = swy_file_new(captures->current.fd, &captures->facts);
    return true;
}

static bool make_room(struct captures *captures, uint64_t size)
{
    uint64_t most_bytes = (uint64_t)captures->options.most_bytes;
    size += swy_file_size(captures->file) + ENDING_BYTES;
    while (size <= most_bytes && captures->saved_bytes + size > most_bytes)
        remove_oldest(captures);
    return size <= most_bytes;
}

bool capture_add(struct captures *captures, const struct swy_chunk *chunk)
{
    /* Memory holds more keyframes than a file has use for. */
    if (chunk->kind != SWY_KEYFRAME_MORE)
        captures->skipping_keyframe = chunk->kind == SWY_KEYFRAME && !captures->is_empty &&
                                      !swy_file_wants_keyframe(captures->file);
    struct error error;
    if (captures->skipping_keyframe)
        return true;
    if (!swy_file_check(captures->file, &error) || !make_room(captures, chunk->packed_size))
        return false;
    refresh_facts(captures);
    swy_file_sink(captures->file).put(captures->file, chunk);
    captures->is_empty &= !swy_file_check(captures->file, &error);
    /* Not before now: a full disk must not trade good files for empty ones. */
    while (!captures->is_empty && (int64_t)captures->saved.count >= captures->options.most_files)
        remove_oldest(captures);
    return true;
}

static bool finish_file(struct captures *captures, char *note)
{
    refresh_facts(captures);
    struct trace_facts *facts = &captures->facts;
    facts->notes.items = NULL;
    facts->notes.count = facts->notes.capacity = 0;
    *ARRAY_PUSH(facts->notes) = note;
    for (size_t i = 0; i < captures->trace_facts->notes.count; i++)
        *ARRAY_PUSH(facts->notes) = captures->trace_facts->notes.items[i];
    bool whole = swy_file_finish(captures->file, &captures->error);
    free(facts->notes.items);
    if (close(captures->current.fd) != 0 && whole)
        return fail_errno(&captures->error, "cannot write the recording");
    return whole &&
           (!captures->is_empty || fail(&captures->error, "it does not fit in --max-size"));
}

void capture_end(struct captures *captures, const char *reason)
{
    struct created_file *current = &captures->current;
    char *note = xformat(SAVED_BECAUSE "%s", reason);
    bool whole = captures->file && finish_file(captures, note);
    bool exists = captures->file && !captures->is_empty;
    *(whole ? &captures->totals.saved : &captures->totals.failed) += 1;
    if (whole)
        tell(captures, "%s: %s", current->path, note);
    else if (exists)
        tell(captures, "%s: %s, but cut short: %s", current->path, note, captures->error.message);
    else
        tell(captures, "a file was due because %s, but: %s", reason, captures->error.message);
    if (exists) {
        *ARRAY_PUSH(captures->saved) = (struct saved_file){*current, swy_file_size(captures->file)};
        captures->saved_bytes += swy_file_size(captures->file);
    } else {
        destination_remove(captures->destination, current);
        free(current->path);
    }
    swy_file_free(captures->file);
    captures->file = NULL;
    free(note);
}

struct capture_totals captures_totals(const struct captures *captures)
{
    return captures->totals;
}
