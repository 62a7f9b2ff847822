#pragma once

/*
 * Perfetto writes each CPU's events in bundles, some time after the fact, so file order is not
 * time order. A first pass writes a score, which says what to bring in at what time; the player
 * then follows it.
 */

#include "source/input.h"
#include "source/perfetto/ftrace.h"
#include "source/perfetto/pile.h"

/* Bytes to come back to: in the file itself, or copied if it cannot be read twice. */
struct extent {
    uint64_t offset;
    uint32_t size;
    bool in_stash;
};

enum cue_kind {
    CUE_EVENTS,  /* [bytes] some of a bundle's fields, whose events are in time order */
    CUE_COMPACT, /* [bytes] a CompactSched */
    CUE_CLOCK,
    CUE_GAP,         /* [gap] */
    CUE_PROCESS,     /* [thread] with the process's name, if there is one */
    CUE_THREAD_NAME, /* [thread] */
};

#define NAME_LIMIT 256

struct cue {
    int64_t time_ns; /* it comes after all earlier events, and before all others */
    uint16_t cpu;
    uint8_t kind; /* enum cue_kind */
    union {
        struct {
            struct extent bytes;
            uint64_t rank; /* among events with equal times, the lowest comes first */
        };
        struct {
            int64_t until_ns;
            uint64_t count;
        } gap;
        struct {
            int32_t tid, pid;
            struct extent name; /* shorter than NAME_LIMIT */
        } thread;
    };
};

struct score {
    struct input *input;
    struct stash stash;
    struct pile *cues;
    struct decoding decoding;
    int64_t first_ns, last_ns; /* of all ftrace events; TIME_UNKNOWN if there are none */
};

static inline void score_add(struct score *score, struct cue cue)
{
    pile_add(score->cues, cue.time_ns, &cue);
}

/* What cannot be read comes as zeros, and input_damage() or the stash says why. */
static inline void score_read(struct score *score, struct extent extent, void *buffer)
{
    if (extent.in_stash) {
        stash_read(&score->stash, extent.offset, buffer, extent.size);
        return;
    }
    size_t got = input_read_at(score->input, extent.offset, buffer, extent.size);
    memset((uint8_t *)buffer + got, 0, extent.size - got);
}

/* A buffer for score_load(). Start it zeroed, and free `items`. */
struct loaded {
    uint8_t *items;
    size_t capacity;
};

static inline struct wire score_load(struct score *score, struct extent extent,
                                     struct loaded *buffer)
{
    ARRAY_RESERVE(*buffer, (size_t)extent.size + WIRE_SLACK);
    score_read(score, extent, buffer->items);
    memset(buffer->items + extent.size, 0, WIRE_SLACK);
    return (struct wire){buffer->items, buffer->items + extent.size};
}
