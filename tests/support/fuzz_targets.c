#include "support/fuzz_targets.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "source/swy/chunk.h"
#include "source/tracepoint/decode.h"
#include "symbols/kallsyms.h"

#define MOST_WORDS 32

static const char *const command_lines[FUZZ_TURNS] = {
    "check --slow 1us",
    "check --format json",
    "explain --chain",
    "explain --format json --from wakeup",
    "blame --by cgroup",
    "blame --by process --format csv",
    "hist -L",
    "slower -P 0",
    "latency",
    "latency -p --time +0.00001,+0.01",
    "timehist -S -w -M -n -V --state --symfs /nonexistent",
    "timehist --idle-hist -S --symfs /nonexistent",
    "slices",
    "slices --preset waker",
    "waits --open --format json",
    "info",
    "top -b -n 3",
    "export --to perfetto -o /dev/null",
    "export --to folded -g -o /dev/null --symfs /nonexistent",
    "report -o /dev/null",
};

static int split_words(char *line, char *words[MOST_WORDS + 1])
{
    int count = 0;
    for (char *word; count < MOST_WORDS && (word = strsep(&line, " "));)
        words[count++] = word;
    words[count] = NULL;
    return count;
}

/* Parses the line as the program does, and runs it if `run` is set. The output is discarded. */
static void obey(char *line, bool run)
{
    static int nowhere = -1;
    if (nowhere < 0)
        nowhere = open("/dev/null", O_WRONLY);
    char *words[MOST_WORDS + 1];
    int count = split_words(line, words);
    const struct command *const *named = commands;
    while (*named && strcmp((*named)->name, words[0]) != 0)
        named++;
    const struct command *command = *named;
    if (!command)
        return;
    struct request request = {.command = command,
                              .selection = SELECT_ALL,
                              .span = {TIME_UNKNOWN, NULL},
                              .out = out_to_fd(nowhere)};
    void *settings = xcalloc(1, command->settings_size);
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);
    struct error error = {0};
    optind = 0;
    bool parsed = parse_arguments(count, words, &request, settings, &error) == PARSE_RUN;
    if (run && (!parsed || (!command->run(&request, settings, &error) && !*error.message))) {
        fprintf(stderr, "%s: %s\n", words[0], parsed ? "failed with no message" : error.message);
        abort();
    }
    free(settings);
    selection_free(&request.selection);
    out_free(request.out);
}

static void read_as_trace(const uint8_t *bytes, size_t size, unsigned turn)
{
    static int fd = -1;
    if (fd < 0)
        fd = temporary_file(&(struct error){0});
    if (ftruncate(fd, (off_t)size) != 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        abort();
    char *line = xformat("%s -i /dev/fd/%d", command_lines[turn], fd);
    obey(line, true);
    free(line);
}

/* Makes the bytes up to the next header a sound chunk: one zstd frame of one stored block. */
static void seal_chunk(uint8_t *header, size_t packed_size, size_t index_offset)
{
    static const uint8_t frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0, 0x38};
    const size_t framing = sizeof frame + 3;
    uint8_t *packed = header + SWY_HEADER_SIZE;
    struct swy_chunk chunk = {
        .kind = header[6],
        .sequence = (uint32_t)load_le(header + 8, 4),
        .packed_size = (uint32_t)packed_size,
        .size = (uint32_t)packed_size,
        .span = {(int64_t)load_le(header + 16, 8), (int64_t)load_le(header + 24, 8),
                 (int64_t)load_le(header + 32, 8)},
    };
    if (packed_size == SWY_END_SIZE) {
        store_le(packed, index_offset, SWY_END_SIZE);
    } else if (packed_size >= framing) {
        chunk.size -= (uint32_t)framing;
        memcpy(packed, frame, sizeof frame);
        store_le(packed + sizeof frame, chunk.size << 3 | 1, 3);
    }
    swy_header_store(&chunk, header);
}

/* A change would seldom get past the checksums, so they are mended first. */
static void read_as_recording(const uint8_t *bytes, size_t size, unsigned turn)
{
    uint8_t *copy = memcpy(xmalloc(size), bytes, size);
    size_t index_offset = 0;
    for (size_t at = 0, next; at + SWY_HEADER_SIZE <= size; at = next) {
        size_t packed_at = at + SWY_HEADER_SIZE;
        uint8_t *found = memmem(copy + packed_at, size - packed_at, SWY_MAGIC, SWY_MAGIC_SIZE);
        next = found ? (size_t)(found - copy) : size;
        if (copy[at + 6] == SWY_INDEX)
            index_offset = at;
        seal_chunk(copy + at, next - packed_at, index_offset);
    }
    read_as_trace(copy, size, turn);
    free(copy);
}

static void read_as_event_format(const uint8_t *bytes, size_t size)
{
    static const char *const systems[] = {"sched", "task", "irq", "irq_vectors", "ftrace"};
    struct tracepoints tracepoints = {.wants = WANT_STACKS | WANT_IRQS};
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        tracepoints_add(&tracepoints, systems[i], (const char *)bytes, size);
    tracepoints_finish(&tracepoints, &(struct error){0});
    tracepoints_free(&tracepoints);
}

static void read_as_kallsyms(const uint8_t *bytes, size_t size)
{
    struct symbol_table table = {0};
    kallsyms_parse(&table, (const char *)bytes, size);
    symbol_table_finish(&table);
    for (size_t i = 0; i < table.symbols.count; i++) {
        const struct symbol *found = symbol_table_find(&table, table.symbols.items[i].address);
        if (found && found != &table.symbols.items[i])
            abort();
    }
    symbol_table_free(&table);
}

static void read_as_small_texts(const uint8_t *bytes, size_t size, unsigned turn)
{
    (void)turn;
    read_as_event_format(bytes, size);
    read_as_kallsyms(bytes, size);
    char *line = xstrndup(size ? (const char *)bytes : "", size);
    obey(line, false);
    free(line);
}

const struct fuzz_target *fuzz_target_named(const char *name)
{
    /* A reader is picked by content, so the first four differ only in their seeds. */
    static const struct fuzz_target targets[] = {
        {"perf", read_as_trace}, {"tracedat", read_as_trace}, {"perfetto", read_as_trace},
        {"text", read_as_trace}, {"swy", read_as_recording},  {"small", read_as_small_texts},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}
