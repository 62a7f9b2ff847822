#include "render/export/wait_track.h"

#include "render/escape.h"
#include "render/export/protobuf.h"
#include "render/verdict.h"
#include "view/slow.h"
#include "view/trust.h"
#include "view/wait_causes.h"

/* A thread's track is FIRST_THREAD_TRACK plus its serial. */
enum {
    WAITS_TRACK = 1,
    NOTES_TRACK,
    FIRST_THREAD_TRACK,
};

#define MOST_SHARES (MOST_NAMED_SHARES + CAUSE_COUNT)
#define LONGEST_EXPLANATION ((MOST_SHARES + 2) * (size_t)(LONGEST_TEXT_FIELD + 512))

struct wait_track {
    struct engine *engine;
    struct out *out, *text;
    int64_t slow_ns;
    size_t has_track_slot;
    bool has_parent_track;
    struct wait_causes causes;
};

static void describe_track(struct out *out, int64_t id, int64_t parent_id, const char *name)
{
    uint8_t *start =
        begin_message(begin_packet(out, 2 * (size_t)LONGEST_TEXT_FIELD), PACKET_TRACK_DESCRIPTOR);
    uint8_t *at = put_text(put_number(start, TRACK_UUID, id), TRACK_NAME, name);
    if (parent_id)
        at = put_number(at, TRACK_PARENT_UUID, parent_id);
    end_packet(out, SEQUENCE_TRACKS, end_message(start, at));
}

/* Returns where the TrackEvent's fields go. */
static uint8_t *begin_track_event(struct out *out, int64_t time_ns)
{
    uint8_t *at = put_number(begin_packet(out, LONGEST_EXPLANATION), PACKET_TIMESTAMP, time_ns);
    return begin_message(at, PACKET_TRACK_EVENT);
}

static void end_track_event(struct out *out, uint8_t *start, uint8_t *at, int64_t track_id,
                            int type)
{
    at = put_number(put_number(at, TRACK_EVENT_TYPE, type), TRACK_EVENT_TRACK_UUID, track_id);
    end_packet(out, SEQUENCE_TRACKS, end_message(start, at));
}

/* `list` is TRACK_EVENT_ANNOTATION, or ANNOTATION_ENTRY inside another. */
static uint8_t *put_number_argument(uint8_t *at, unsigned list, const char *name, int64_t value)
{
    uint8_t *start = begin_short(at, list);
    return end_short(start,
                     put_number(put_text(start, ANNOTATION_NAME, name), ANNOTATION_INT, value));
}

static uint8_t *put_text_argument(uint8_t *at, unsigned list, const char *name, const char *text)
{
    uint8_t *start = begin_message(at, list);
    return end_message(start,
                       put_text(put_text(start, ANNOTATION_NAME, name), ANNOTATION_STRING, text));
}

/* Takes what was written to the scratch text, which lasts until the next is begun. */
static const char *take_text(struct out *text)
{
    out_char(text, '\0');
    text->at = text->start;
    return text->start;
}

static const char *escaped(struct out *text, const char *name)
{
    out_name(text, name, 0);
    return take_text(text);
}

static void out_task(struct out *text, const struct task_id *task)
{
    out_name(text, task_name(task), 0);
    out_char(text, '[');
    out_int(text, task->tid, 0);
    out_char(text, ']');
}

/* Slices of one name share a colour, so the name is the main cause and has no figure in it. */
static const char *title_of(struct out *text, const struct cause_shares *shares)
{
    if (!shares->list.count)
        return "wait";
    const struct cause_share *share = shares->list.items;
    out_text(text, share->culprit_serial ? "behind " : cause_name(share->cause));
    if (share->culprit_serial)
        out_task(text, &share->culprit);
    if (share->detail) {
        out_char(text, ' ');
        out_name(text, share->detail, 0);
    }
    return take_text(text);
}

static uint8_t *put_share(uint8_t *at, struct out *text, const struct cause_share *share)
{
    uint8_t *start = begin_message(at, ANNOTATION_ELEMENT);
    at = put_text_argument(start, ANNOTATION_ENTRY, "cause", cause_name(share->cause));
    at = put_number_argument(at, ANNOTATION_ENTRY, "ns", share->ns);
    if (share->culprit_serial)
        at = put_number_argument(at, ANNOTATION_ENTRY, "tid", share->culprit.tid);
    if (share->culprit.named)
        at = put_text_argument(at, ANNOTATION_ENTRY, "comm",
                               escaped(text, share->culprit.comm.text));
    if (share->detail)
        at = put_text_argument(at, ANNOTATION_ENTRY, "detail", escaped(text, share->detail));
    if (share->inferred)
        at = put_number_argument(at, ANNOTATION_ENTRY, "inferred", 1);
    return end_message(start, at);
}

static uint8_t *put_explanation(uint8_t *at, struct wait_track *track, const struct wait *wait)
{
    const struct cause_shares *shares = &track->causes.shares;
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    at = put_text(at, TRACK_EVENT_NAME, title_of(track->text, shares));
    at = put_number_argument(at, TRACK_EVENT_ANNOTATION, "tid", wait->task->tid);
    at = put_number_argument(at, TRACK_EVENT_ANNOTATION, "cpu", wait->cpu);
    at = put_text_argument(at, TRACK_EVENT_ANNOTATION, "kind", wait_kind_name(wait->kind));
    if (waker) {
        out_task(track->text, waker);
        at = put_text_argument(at, TRACK_EVENT_ANNOTATION, "waker", take_text(track->text));
    }
    if (wait->end_ns == TIME_UNKNOWN)
        at = put_number_argument(at, TRACK_EVENT_ANNOTATION, "open", 1);
    if (!track->causes.exact)
        at = put_number_argument(at, TRACK_EVENT_ANNOTATION, "sampled", 1);
    uint8_t *causes = begin_message(at, TRACK_EVENT_ANNOTATION);
    at = put_text(causes, ANNOTATION_NAME, "causes");
    for (size_t i = 0; i < shares->list.count; i++)
        at = put_share(at, track->text, &shares->list.items[i]);
    return end_message(causes, at);
}

/* One thread's waits never overlap, as slices on one track must not. */
static int64_t track_of(struct wait_track *track, const struct thread *thread)
{
    int64_t id = FIRST_THREAD_TRACK + (int64_t)thread->serial;
    bool *has_track = thread_slot(thread, track->has_track_slot);
    if (!track->has_parent_track)
        describe_track(track->out, WAITS_TRACK, 0, "Slow waits");
    if (!*has_track)
        describe_track(track->out, id, WAITS_TRACK, task_words(&thread->id).text);
    track->has_parent_track = *has_track = true;
    return id;
}

static void on_wait(void *self, const struct wait *wait)
{
    struct wait_track *track = self;
    if (likely(!wait_is_slow(wait, track->slow_ns)))
        return;
    wait_causes_find(&track->causes, track->engine, wait);
    int64_t id = track_of(track, wait->thread);
    uint8_t *start = begin_track_event(track->out, wait->start_ns);
    end_track_event(track->out, start, put_explanation(start, track, wait), id, SLICE_BEGIN);
    start = begin_track_event(track->out, wait->start_ns + wait->delay_ns);
    end_track_event(track->out, start, start, id, SLICE_END);
}

struct wait_track *wait_track_new(struct engine *engine, struct out *out, int64_t slow_ns)
{
    struct wait_track *track = xmalloc(sizeof *track);
    *track = (struct wait_track){engine, out, out_to_memory(), slow_ns,
                                 .has_track_slot = engine_reserve_slot(engine, sizeof(bool))};
    engine_observe(engine,
                   &(struct observer){.self = track, .wait = on_wait, .open_wait = on_wait});
    return track;
}

uint64_t wait_track_finish(struct wait_track *track)
{
    char **notes = trust_notes(track->engine);
    if (*notes)
        describe_track(track->out, NOTES_TRACK, 0, "Notes from schedwhy");
    for (char **note = notes; *note; note++) {
        uint8_t *start = begin_track_event(track->out, engine_covered(track->engine).start_ns);
        end_track_event(track->out, start,
                        put_text(start, TRACK_EVENT_NAME, escaped(track->text, *note)), NOTES_TRACK,
                        INSTANT);
    }
    trust_notes_free(notes);
    return track->causes.sampled_waits;
}

void wait_track_free(struct wait_track *track)
{
    if (!track)
        return;
    wait_causes_free(&track->causes);
    out_free(track->text);
    free(track);
}
