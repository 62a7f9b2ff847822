#include "source/perf/scan.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "source/decompress.h"
#include "symbols/regular_file.h"

#define LEAST_ROOM ((size_t)4 << 10)
#define EXPANDED_RECORD_LIMIT ((size_t)64 << 20)
#define FORMATS_LIMIT ((size_t)64 << 20)
/* Further files of a folder are closed once scanned, to stay under the usual limit of 1024. */
#define OPEN_FILE_LIMIT 512

/* A stream of records on its way through blocks. */
struct lane {
    struct block *block; /* NULL if its records are decoded at once */
    uint8_t *buffer;     /* the block's own, or `scratch` */
    uint8_t *scratch;
    size_t scanned, filled;
};

struct scan {
    struct survey *survey;
    struct lane plain, expanded;
    struct decompressor *zstd;

    struct home home;
    bool seekable;
    uint64_t offset, end; /* of what is still to be read */
    /* Some records are followed by bytes that their size does not count. */
    uint64_t attached_left;
    bool attached_formats;
    ARRAY(uint8_t) formats;

    const char *folder;
    unsigned file_count; /* of the folder's data.N that have been opened */
    ARRAY(int) fds;
    const char *damage; /* of the current file */
    bool cut, ended;
};

struct scan *scan_new(struct survey *survey, struct input *input, uint64_t offset, uint64_t size,
                      const char *folder)
{
    struct scan *scan = xmalloc(sizeof *scan);
    *scan = (struct scan){
        .survey = survey,
        .home.input = input,
        .seekable = input_is_seekable(input),
        .offset = offset,
        .end = size == SCAN_TO_END ? size : offset + size,
        .folder = folder,
    };
    return scan;
}

static void lane_clear(struct scan *scan, struct lane *lane)
{
    block_release(&scan->survey->order->blocks, lane->block);
    *lane = (struct lane){.scratch = lane->scratch};
}

void scan_free(struct scan *scan)
{
    if (!scan)
        return;
    lane_clear(scan, &scan->plain);
    lane_clear(scan, &scan->expanded);
    free(scan->plain.scratch);
    free(scan->expanded.scratch);
    decompressor_free(scan->zstd);
    for (size_t i = 0; i < scan->fds.count; i++)
        close(scan->fds.items[i]);
    free(scan->fds.items);
    free(scan->formats.items);
    free(scan);
}

bool scan_ended(const struct scan *scan)
{
    return scan->ended;
}

static bool records_run_backward(const struct attrs *attrs)
{
    return attrs->all.count && attrs->all.items[0]->writes_backward;
}

/* Moves on to a new block when this one is full, taking along the start of its last record. */
static bool make_room(struct scan *scan, struct lane *lane, struct error *error)
{
    if (lane->buffer && BLOCK_SIZE - lane->filled >= LEAST_ROOM)
        return true;
    size_t rest = lane->filled - lane->scanned;
    bool rereadable = lane == &scan->plain && scan->seekable &&
                      scan->file_count <= OPEN_FILE_LIMIT &&
                      !records_run_backward(&scan->survey->header->attrs);
    struct blocks *blocks = &scan->survey->order->blocks;
    struct block *block = NULL;
    if (!(scan->survey->may_decode && blocks_have_memory(blocks)) &&
        !(block = block_new(blocks, rereadable ? &scan->home : NULL, scan->offset - rest, error)))
        return false;
    if (!lane->scratch)
        lane->scratch = xmalloc(BLOCK_SIZE);
    uint8_t *buffer = block && block->bytes ? block->bytes : lane->scratch;
    if (lane->buffer)
        memmove(buffer, lane->buffer + lane->scanned, rest);
    block_release(blocks, lane->block);
    *lane = (struct lane){block, buffer, lane->scratch, 0, rest};
    return true;
}

static bool scan_lane(struct scan *scan, struct lane *lane, struct error *error);

/* One zstd stream runs through all of a file's compressed records, and cuts records anywhere. */
static bool expand(struct scan *scan, const uint8_t *record, struct error *error)
{
    struct cursor body =
        cursor_on_memory(record + RECORD_HEADER_SIZE, record_size(record) - RECORD_HEADER_SIZE);
    uint64_t size =
        record_type(record) == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
    struct decompress_buffers buffers = {.in = cursor_take(&body, size), .in_size = (size_t)size};
    if (!scan->zstd)
        scan->zstd = decompressor_new(COMPRESSION_ZSTD);
    struct lane *lane = &scan->expanded;
    for (size_t total = 0; !scan->damage && (buffers.in_size || !buffers.out_size);) {
        if (!make_room(scan, lane, error))
            return false;
        size_t room = buffers.out_size = BLOCK_SIZE - lane->filled;
        buffers.out = lane->buffer + lane->filled;
        enum decompress_status status =
            buffers.in ? decompress(scan->zstd, &buffers) : DECOMPRESS_CORRUPT;
        if (status == DECOMPRESS_CORRUPT)
            scan->damage = "has a corrupt compressed record";
        else if (decompress_fault(status))
            return fail(error, "its zstd stream %s", decompress_fault(status));
        lane->filled += room - buffers.out_size;
        total += room - buffers.out_size;
        if (total > EXPANDED_RECORD_LIMIT)
            scan->damage = "has a compressed record that expands past the limit of 64 MiB";
        if (!scan_lane(scan, lane, error))
            return false;
    }
    return true;
}

static bool take_synthetic(struct scan *scan, struct lane *lane, const uint8_t *record,
                           struct error *error)
{
    size_t size = record_size(record);
    switch (record_type(record)) {
    case RECORD_FINISHED_ROUND:
        survey_round_ended(scan->survey);
        return true;
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        if (lane == &scan->plain)
            return expand(scan, record, error);
        scan->damage = "has a corrupt compressed record";
        return true;
    case RECORD_AUXTRACE:
        scan->attached_left = size >= 16 ? load_u64(record + RECORD_HEADER_SIZE) : 0;
        return true;
    case RECORD_TRACING_DATA:
        /* simpleperf puts the formats inside the record. */
        if (size < 12 || size > 16)
            break;
        scan->attached_left = load_u32(record + RECORD_HEADER_SIZE);
        scan->attached_formats = scan->attached_left > 0;
        return scan->attached_left <= FORMATS_LIMIT ||
               fail(error, "its event formats are larger than the limit of 64 MiB");
    default:
        break;
    }
    return perf_header_take_record(scan->survey->header, record, error);
}

static bool take_attached(struct scan *scan, struct lane *lane, struct error *error)
{
    size_t size = (size_t)MIN(scan->attached_left, lane->filled - lane->scanned);
    lane->scanned += size;
    scan->attached_left -= size;
    if (!scan->attached_formats)
        return true;
    ARRAY_RESERVE(scan->formats, scan->formats.count + size);
    memcpy(scan->formats.items + scan->formats.count, lane->buffer + lane->scanned - size, size);
    scan->formats.count += size;
    if (scan->attached_left)
        return true;
    struct cursor formats = cursor_on_memory(scan->formats.items, scan->formats.count);
    scan->attached_formats = false;
    scan->formats.count = 0;
    return perf_header_take_formats(scan->survey->header, &formats, error);
}

static bool scan_lane(struct scan *scan, struct lane *lane, struct error *error)
{
    size_t begin = lane->scanned;
    bool has_runs = false;
    while (lane->scanned < lane->filled) {
        if (scan->attached_left) {
            if (!take_attached(scan, lane, error))
                return false;
            continue;
        }
        scan->survey->backward = records_run_backward(&scan->survey->header->attrs);
        size_t stop = lane->block ? survey_records(scan->survey, lane->block, lane->buffer,
                                                   lane->scanned, lane->filled)
                                  : survey_decode_records(scan->survey, lane->buffer, lane->scanned,
                                                          lane->filled);
        has_runs |= lane->block && stop > lane->scanned;
        lane->scanned = stop;
        const uint8_t *record = lane->buffer + stop;
        if (lane->filled - stop < RECORD_HEADER_SIZE || record_size(record) > lane->filled - stop)
            break;
        if (record_size(record) < RECORD_HEADER_SIZE || record_type(record) > UINT16_MAX)
            scan->damage = "has a damaged record";
        else if (!take_synthetic(scan, lane, record, error))
            return false;
        if (scan->damage)
            break;
        lane->scanned += record_size(record);
    }
    return !has_runs || block_save(lane->block, lane->buffer, begin, lane->scanned, error);
}

static size_t fetch(struct scan *scan, uint8_t *into, size_t room)
{
    room = (size_t)MIN(room, scan->end - scan->offset);
    if (scan->seekable)
        return home_read(scan->home, scan->offset, into, room);
    const uint8_t *bytes;
    size_t size = input_peek(scan->home.input, 1, &bytes);
    size = MIN(size, room);
    memcpy(into, bytes, size);
    input_consume(scan->home.input, size);
    return size;
}

static void note_cut(struct scan *scan)
{
    scan->cut = scan->survey->header->facts->truncated = true;
}

static void report_damage(struct scan *scan)
{
    struct trace_facts *facts = scan->survey->header->facts;
    size_t unscanned = scan->plain.filled - scan->plain.scanned;
    const char *cause = scan->home.input ? input_damage(scan->home.input) : NULL;
    if (!scan->damage && (cause || unscanned || scan->attached_left ||
                          scan->expanded.filled > scan->expanded.scanned ||
                          (scan->end != SCAN_TO_END && scan->offset < scan->end)))
        scan->damage = "is cut short";
    if (!scan->damage && scan->survey->header->unfinished)
        scan->damage = "was never finished by its recorder, and ends";
    if (!scan->damage)
        return;
    note_cut(scan);
    char name[32] = "the file";
    if (scan->file_count)
        snprintf(name, sizeof name, "data.%u", scan->file_count - 1);
    facts_note(facts, "%s %s at byte %" PRIu64 "%s%s%s; what comes before was read", name,
               scan->damage, scan->offset - unscanned, cause ? " (" : "", cause ? cause : "",
               cause ? ")" : "");
}

/* The highest N of a data.N in the folder, plus one. */
static unsigned count_files(const char *folder)
{
    unsigned count = 0;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        int64_t number;
        if (strncmp(entry->d_name, "data.", 5) == 0 &&
            parse_count(entry->d_name + 5, 2 * CPU_LIMIT, &number))
            count = MAX(count, (unsigned)number + 1);
    }
    if (listing)
        closedir(listing);
    return count;
}

static bool open_next_file(struct scan *scan)
{
    if (scan->fds.count > OPEN_FILE_LIMIT)
        close(scan->fds.items[--scan->fds.count]);
    for (unsigned count = scan->folder ? count_files(scan->folder) : 0; scan->file_count < count;) {
        char *path = xformat("%s/data.%u", scan->folder, scan->file_count++);
        int fd = open_regular_file(path, NULL);
        /* An empty file is of a CPU with nothing to say. */
        if (fd < 0 && access(path, R_OK) != 0) {
            note_cut(scan);
            facts_note(scan->survey->header->facts, "data.%u is missing or cannot be read",
                       scan->file_count - 1);
        }
        free(path);
        if (fd < 0)
            continue;
        *ARRAY_PUSH(scan->fds) = fd;
        scan->home = (struct home){.fd = fd};
        scan->offset = scan->attached_left = 0;
        scan->end = SCAN_TO_END;
        scan->damage = NULL;
        if (scan->zstd)
            decompressor_reset(scan->zstd);
        return true;
    }
    return false;
}

bool scan_more(struct scan *scan, struct error *error)
{
    struct lane *lane = &scan->plain;
    if (!make_room(scan, lane, error))
        return false;
    size_t got = fetch(scan, lane->buffer + lane->filled, BLOCK_SIZE - lane->filled);
    scan->offset += got;
    lane->filled += got;
    if (!scan_lane(scan, lane, error))
        return false;
    if (got && !scan->damage)
        return true;
    report_damage(scan);
    lane_clear(scan, &scan->plain);
    lane_clear(scan, &scan->expanded);
    scan->ended = !open_next_file(scan);
    if (scan->ended)
        survey_finish(scan->survey, scan->cut);
    return true;
}
