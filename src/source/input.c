#include "source/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/units.h"
#include "source/decompress.h"

#define READ_SIZE ((size_t)128 << 10)
#define MOST_WRAPPINGS 3
#define WRITER_GRACE_NS NS_PER_S

/* The bytes come from `inner` through `decompressor`, or else from `memory`, or else from `fd`. */
struct input {
    char *path;
    struct input *inner;
    struct decompressor *decompressor;
    enum compression compression;
    bool between_streams;
    const uint8_t *memory;
    int fd;
    bool directory, seekable, ended;
    uint64_t file_start, size; /* if seekable */
    uint64_t fetched, read_at_total;
    uint8_t *buffer;
    size_t capacity, begin, end;
    char damage[160];
    int64_t give_up_ns; /* once a stop has been requested */
    void (*report)(void *self, double fraction);
    void *report_self;
};

static struct input *input_new(const char *path)
{
    struct input *input = xcalloc(1, sizeof *input);
    input->path = xstrdup(path);
    input->fd = -1;
    return input;
}

PRINTF_LIKE(2) static void damaged(struct input *input, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!*input->damage)
        vsnprintf(input->damage, sizeof input->damage, format, args);
    va_end(args);
}

/* Everything moves to a new inner input, so that the caller's pointer stays good. */
static void wrap(struct input *input, enum compression compression)
{
    struct input *inner = xmalloc(sizeof *inner);
    *inner = *input;
    *input = (struct input){
        .path = xstrdup(inner->path),
        .inner = inner,
        .decompressor = decompressor_new(compression),
        .compression = compression,
        .fd = -1,
    };
}

static struct input *unwrapped(struct input *input)
{
    for (int depth = 0;; depth++) {
        const uint8_t *head;
        size_t size = input_peek(input, COMPRESSION_MAGIC_SIZE, &head);
        enum compression compression = compression_of(head, size);
        if (compression == COMPRESSION_NONE)
            return input;
        if (depth == MOST_WRAPPINGS) {
            damaged(input, "it is compressed more times over than the limit of %d", MOST_WRAPPINGS);
            return input;
        }
        wrap(input, compression);
    }
}

struct input *input_open(const char *path, struct error *error)
{
    bool standard = strcmp(path, "-") == 0;
    struct input *input = input_new(standard ? "standard input" : path);
    input->fd =
        standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0) {
        fail_errno(error, "cannot open %s", input->path);
        input_close(input);
        return NULL;
    }
    input->directory = input->ended = S_ISDIR(status.st_mode);
    /* Files in tracefs are regular but have no size. */
    off_t position = S_ISREG(status.st_mode) ? lseek(input->fd, 0, SEEK_CUR) : -1;
    if (position >= 0 && status.st_size > position) {
        input->seekable = true;
        input->file_start = (uint64_t)position;
        input->size = (uint64_t)(status.st_size - position);
    }
    return unwrapped(input);
}

struct input *input_from_memory(const void *bytes, size_t size)
{
    struct input *input = input_new("memory");
    input->memory = size ? bytes : "";
    input->seekable = true;
    input->size = size;
    return unwrapped(input);
}

void input_close(struct input *input)
{
    while (input) {
        struct input *inner = input->inner;
        if (input->fd >= 0)
            close(input->fd);
        decompressor_free(input->decompressor);
        free(input->buffer);
        free(input->path);
        free(input);
        input = inner;
    }
}

const char *input_path(const struct input *input)
{
    return input->path;
}

bool input_is_directory(const struct input *input)
{
    return input->directory;
}

/* The file or the pipe itself. */
static const struct input *outermost(const struct input *input)
{
    while (input->inner)
        input = input->inner;
    return input;
}

bool input_is_pipe(const struct input *input)
{
    return !outermost(input)->seekable && !input->directory;
}

static size_t fetch_decompressed(struct input *input, uint8_t *into, size_t room)
{
    const char *name = compression_name(input->compression);
    struct decompress_buffers buffers = {.out = into, .out_size = room};
    while (buffers.out == into && !*input->damage) {
        size_t wanted = input->between_streams ? COMPRESSION_MAGIC_SIZE : 1;
        size_t available = buffers.in_size = input_peek(input->inner, wanted, &buffers.in);
        if (input->between_streams) {
            if (!available || input->compression == COMPRESSION_ZLIB)
                break;
            /* Tapes and xz pad with zeros. */
            if (buffers.in[0] == 0) {
                input_consume(input->inner, 1);
                continue;
            }
        }
        enum decompress_status status = decompress(input->decompressor, &buffers);
        input_consume(input->inner, available - buffers.in_size);
        input->between_streams = status == DECOMPRESS_BOUNDARY;
        /* One wrapping inside another multiplies what each may do. */
        if (expands_too_far(outermost(input)->fetched, input->fetched))
            status = DECOMPRESS_TOO_DENSE;
        if (decompress_fault(status))
            damaged(input, "the %s stream %s%s", name, decompress_fault(status),
                    status == DECOMPRESS_CORRUPT ? "" : "; unpack it first");
        else if (!available && buffers.out == into)
            damaged(input, "the %s stream is cut short", name);
    }
    return (size_t)(buffers.out - into);
}

static size_t copy_at(struct input *input, uint64_t offset, void *buffer, size_t size)
{
    if (offset >= input->size)
        return 0;
    size = (size_t)MIN(size, input->size - offset);
    if (input->memory) {
        memcpy(buffer, input->memory + offset, size);
        return size;
    }
    size_t got = read_all_at(input->fd, input->file_start + offset, buffer, size);
    if (got < size)
        damaged(input, "the file could not be read: %s", errno ? strerror(errno) : "it shrank");
    return got;
}

static bool readable_by(const struct input *input, int64_t deadline_ns)
{
    int64_t left_ms = MAX(deadline_ns - monotonic_now_ns(), 0) / NS_PER_MS;
    return poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, (int)left_ms) > 0;
}

/* Ctrl-C reaches the writer too, which needs a moment to send the rest and close the pipe. */
static bool writer_may_finish(struct input *input)
{
    if (!input->give_up_ns)
        input->give_up_ns = monotonic_now_ns() + WRITER_GRACE_NS;
    return monotonic_now_ns() < input->give_up_ns && readable_by(input, input->give_up_ns);
}

static size_t fetch_from_pipe(struct input *input, uint8_t *into, size_t room)
{
    while (!stop_requested() || writer_may_finish(input)) {
        ssize_t got = read(input->fd, into, room);
        if (got >= 0)
            return (size_t)got;
        if (errno != EINTR) {
            damaged(input, "the input could not be read: %s", strerror(errno));
            return 0;
        }
    }
    damaged(input, "the reading was interrupted");
    return 0;
}

static size_t fetch(struct input *input, uint8_t *into, size_t room)
{
    if (input->seekable)
        return copy_at(input, input->fetched, into, room);
    if (input->inner)
        return fetch_decompressed(input, into, room);
    return fetch_from_pipe(input, into, room);
}

static void refill(struct input *input, size_t wanted)
{
    if (input->begin) {
        memmove(input->buffer, input->buffer + input->begin, input->end - input->begin);
        input->end -= input->begin;
        input->begin = 0;
    }
    do {
        /* Grow with what has arrived, not with what is wanted: that may be a damaged length. */
        if (input->capacity - input->end < READ_SIZE / 2) {
            input->capacity = MAX(READ_SIZE, input->capacity * 2);
            input->buffer = xrealloc(input->buffer, input->capacity + INPUT_SLACK, 1);
        }
        size_t room = MIN(input->capacity - input->end, READ_SIZE);
        size_t got = input->ended ? 0 : fetch(input, input->buffer + input->end, room);
        input->ended = got == 0;
        input->end += got;
        input->fetched += got;
    } while (input->end < wanted && !input->ended);
    memset(input->buffer + input->end, 0, INPUT_SLACK);
}

size_t input_peek(struct input *input, size_t wanted, const uint8_t **bytes)
{
    if (!input->buffer || (input->end - input->begin < wanted && !input->ended))
        refill(input, wanted);
    *bytes = input->buffer + input->begin;
    return input->end - input->begin;
}

bool input_stalls(struct input *input, size_t wanted, int64_t deadline_ns)
{
    if (input->seekable || input->inner)
        return false;
    while (input->end - input->begin < wanted && !input->ended && !stop_requested()) {
        if (!readable_by(input, deadline_ns))
            return true;
        refill(input, 0);
    }
    return false;
}

void input_consume(struct input *input, size_t size)
{
    input->begin += size;
}

uint64_t input_offset(const struct input *input)
{
    return input->fetched - (input->end - input->begin);
}

void input_inflate_rest(struct input *input)
{
    wrap(input, COMPRESSION_ZLIB);
}

const char *input_damage(const struct input *input)
{
    const char *innermost = NULL;
    for (; input; input = input->inner)
        if (*input->damage)
            innermost = input->damage;
    return innermost;
}

bool input_make_seekable(struct input *input, struct error *error)
{
    if (input->seekable)
        return true;
    int fd = temporary_file(error);
    if (fd < 0)
        return false;
    const uint8_t *bytes;
    for (size_t size; (size = input_peek(input, 1, &bytes)); input_consume(input, size)) {
        if (!write_all(fd, bytes, size)) {
            fail_errno(error, "cannot copy %s to a temporary file (TMPDIR names another place)",
                       input->path);
            close(fd);
            return false;
        }
        input->size += size;
        if (input->report)
            input->report(input->report_self, input_progress(input));
    }
    if (input->fd >= 0)
        close(input->fd);
    input->fd = fd;
    input->seekable = true;
    input->ended = false;
    input->fetched = input->begin = input->end = 0;
    return true;
}

void input_watch_copying(struct input *input, void (*report)(void *self, double fraction),
                         void *self)
{
    input->report = report;
    input->report_self = self;
}

bool input_is_seekable(const struct input *input)
{
    return input->seekable;
}

uint64_t input_size(const struct input *input)
{
    return input->size;
}

size_t input_read_at(struct input *input, uint64_t offset, void *buffer, size_t size)
{
    size_t got = copy_at(input, offset, buffer, size);
    input->read_at_total += got;
    return got;
}

double input_progress(const struct input *input)
{
    while (input && !input->seekable)
        input = input->inner;
    if (!input || !input->size)
        return -1;
    return MIN(1.0, (double)MAX(input->fetched, input->read_at_total) / (double)input->size);
}
