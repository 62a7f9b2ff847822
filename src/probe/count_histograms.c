#include "probe/count_histograms.h"

#include <bpf/bpf.h>
#include <errno.h>

#define LEAST_ROWS 32768
#define ROWS_PER_CPU 512
#define ROWS_PER_BATCH 1024

struct keyed_row {
    struct row_key key;
    struct row row;
};

struct taken_rows {
    ARRAY(struct keyed_row) rows;
    ARRAY(struct row_key) keys;
};

static unsigned possible_cpus(void)
{
    return (unsigned)MAX(libbpf_num_possible_cpus(), 1);
}

void count_histograms_configure(struct count_bpf *bpf, enum wait_grouping grouping)
{
    static const enum count_grouping in_kernel[] = {
        [GROUP_NONE] = COUNT_BY_NOTHING,
        [GROUP_PROCESS] = COUNT_BY_PROCESS,
        [GROUP_THREAD] = COUNT_BY_THREAD,
        [GROUP_PID_NAMESPACE] = COUNT_BY_PID_NAMESPACE,
    };
    bpf->rodata->config.grouping = (uint8_t)in_kernel[grouping];
    if (grouping == GROUP_NONE) {
        bpf_map__set_max_entries(bpf->maps.whole_histograms, 2);
        return;
    }
    uint32_t rows = MAX(LEAST_ROWS, ROWS_PER_CPU * possible_cpus());
    bpf_map__set_max_entries(bpf->maps.rows, rows);
    bpf->rodata->config.crowded_rows = rows / 2;
}

static void pass_on(struct histogram *part, uint32_t group, const union probe_name *name,
                    const struct count_sink *sink)
{
    struct comm comm = name ? comm_from(name->text, sizeof name->text) : (struct comm){{0}};
    if (part->count)
        sink->histogram(sink->self, group, name ? comm.text : NULL, part);
    histogram_free(part);
}

static bool take_whole(const struct bpf_map *map, uint32_t epoch, const struct count_sink *sink)
{
    unsigned cpus = possible_cpus();
    struct whole_histogram *shares = xcalloc(cpus, sizeof *shares);
    size_t size = cpus * sizeof *shares;
    bool ok = bpf_map__lookup_elem(map, &epoch, sizeof epoch, shares, size, 0) == 0;
    for (unsigned cpu = 0; ok && cpu < cpus; cpu++) {
        const struct whole_histogram *share = &shares[cpu];
        struct histogram part = {.total_ns = (int64_t)share->total_ns,
                                 .max_ns = (int64_t)share->max_ns};
        for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
            if (share->counts[bucket])
                histogram_add_bucket(&part, bucket, share->counts[bucket]);
        pass_on(&part, 0, NULL, sink);
    }
    memset(shares, 0, size);
    ok = ok && bpf_map__update_elem(map, &epoch, sizeof epoch, shares, size, BPF_ANY) == 0;
    free(shares);
    return ok;
}

static bool read_rows(int map, uint32_t epoch, struct taken_rows *taken)
{
    struct row_key keys[ROWS_PER_BATCH];
    struct row *rows = xcalloc(ROWS_PER_BATCH, sizeof *rows);
    uint64_t position = 0;
    int status = 0;
    for (void *from = NULL; status == 0; from = &position) {
        uint32_t count = ROWS_PER_BATCH;
        status = bpf_map_lookup_batch(map, from, &position, keys, rows, &count, NULL);
        for (uint32_t i = 0; (status == 0 || status == -ENOENT) && i < count; i++) {
            if (keys[i].epoch != epoch)
                continue;
            *ARRAY_PUSH(taken->keys) = keys[i];
            *ARRAY_PUSH(taken->rows) = (struct keyed_row){keys[i], rows[i]};
        }
    }
    free(rows);
    return status == -ENOENT;
}

static int by_naming_time(const void *left, const void *right)
{
    const struct keyed_row *a = left, *b = right;
    return COMPARE(a->row.named_ns, b->row.named_ns);
}

static void pass_row(const struct row_key *key, const struct row *row,
                     const struct count_sink *sink)
{
    struct histogram part = {.total_ns = (int64_t)row->total_ns, .max_ns = (int64_t)row->max_ns};
    for (unsigned i = 0; i < BUCKETS_PER_DOUBLING; i++)
        if (row->counts[i])
            histogram_add_bucket(&part, key->doubling * (unsigned)BUCKETS_PER_DOUBLING + i,
                                 row->counts[i]);
    pass_on(&part, key->group, &row->name, sink);
}

static bool take_rows(struct count_bpf *bpf, uint32_t epoch, const struct count_sink *sink)
{
    int map = bpf_map__fd(bpf->maps.rows);
    struct taken_rows taken = {0};
    bool ok = read_rows(map, epoch, &taken);
    uint32_t count = (uint32_t)taken.keys.count;
    ok = ok && (!count || bpf_map_delete_batch(map, taken.keys.items, &count, NULL) == 0);
    bpf->bss->control.rows_in_use[epoch] = 0;
    bpf->bss->control.asked_to_collect[epoch] = false;
    /* So that a group's latest name comes last. */
    ARRAY_SORT(taken.rows, by_naming_time);
    for (size_t i = 0; ok && i < taken.rows.count; i++)
        pass_row(&taken.rows.items[i].key, &taken.rows.items[i].row, sink);
    free(taken.rows.items);
    free(taken.keys.items);
    return ok;
}

bool count_histograms_take(struct count_bpf *bpf, const struct count_sink *sink,
                           struct error *error)
{
    uint32_t epoch = bpf->bss->control.epoch;
    __atomic_store_n(&bpf->bss->control.epoch, !epoch, __ATOMIC_SEQ_CST);
    if (!loader_wait_for_hooks(error))
        return false;
    bool ok = bpf->rodata->config.grouping == COUNT_BY_NOTHING
                  ? take_whole(bpf->maps.whole_histograms, epoch, sink)
                  : take_rows(bpf, epoch, sink);
    return ok || loader_fail(error, "read");
}

void count_histograms_pass_record(const struct count_record *record, const struct count_sink *sink)
{
    struct histogram part = {0};
    histogram_add(&part, record->delay_ns);
    pass_on(&part, record->group, &record->task.name, sink);
}
