#pragma once

/*
 * Looks at each record once, in the order of the file. It finds the runs, how far they can be
 * merged, and the gaps, which the file reports only after they have ended.
 */

#include "source/perf/header.h"
#include "source/perf/order.h"

/* The end of a pass over all the CPUs' buffers. */
struct round {
    int64_t newest_ns;
    uint64_t bytes, number;
};

/* Start it zeroed, with the first two set. */
struct survey {
    struct perf_header *header;
    struct order *order;
    int64_t oldest_ns, newest_ns; /* of the samples; 0 before the first */
    int64_t previous_ns;
    int64_t cpu_newest_ns[CPU_LIMIT], cpu_oldest_ns[CPU_LIMIT];
    uint64_t bytes, round_count;
    ARRAY(struct round) rounds;        /* those that the horizon has not passed */
    int64_t last_round_ns, settled_ns; /* newest times at the last two rounds' ends */
    uint64_t lost_in_gaps, lost_in_all, unreadable;
    /* Set once samples mean the same whatever came before them, so that one walk will do. */
    bool may_decode;
    struct block *decoded_block;
    size_t decoded_count;
    bool backward; /* each buffer has its newest record first */
    /* How often a sample's header and its payload agreed on who was running. */
    unsigned same_ids, other_ids;
};

/*
 * Takes whole records from `begin`, which is in `buffer`, the bytes of `block`. Returns where it
 * stopped: at one that is incomplete, damaged or the recorder's own.
 */
size_t survey_records(struct survey *survey, struct block *block, uint8_t *buffer, size_t begin,
                      size_t end);
/* The same, but it decodes them, so `buffer` need not be kept. */
size_t survey_decode_records(struct survey *survey, const uint8_t *buffer, size_t begin,
                             size_t end);
void survey_round_ended(struct survey *survey);
/* Lets everything be merged. If the data was `cut`, the CPUs' last records may be missing. */
void survey_finish(struct survey *survey, bool cut);
/* Whether enough samples have been seen to trust `same_ids` and `other_ids`. */
bool survey_knows_ids(const struct survey *survey);
void survey_add_seen_cpus(const struct survey *survey, struct cpu_mask *cpus);
/* Before the order is freed. */
void survey_free(struct survey *survey);
