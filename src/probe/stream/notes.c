/* libbpf's reader is not used: it cannot tell an empty ring from one that a slow writer blocks. */

#include "probe/stream/notes.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/task.h"

#define PATIENCE 10000
#define LONGEST_NOTE_BYTES 4096

_Static_assert(sizeof(struct stack_note) <= LONGEST_NOTE_BYTES &&
                   sizeof(struct thread_note) + 2 * sizeof(struct cpu_mask) <= LONGEST_NOTE_BYTES,
               "a note could end past the mapping");

struct entry {
    uint64_t time_ns;
    size_t word; /* where it starts in `words`, which is also the order of arrival */
};

typedef ARRAY(uint64_t) word_array;

struct note_queue {
    int bell_fd;
    size_t page_bytes, ring_bytes, writers_bytes;
    unsigned long *read_position;
    /* A page with the write position, the ring, and the ring's start again, so that no note wraps.
     */
    char *writers_pages;

    word_array words, spare_words;
    ARRAY(struct entry) entries;
    size_t taken;
};

struct note_queue *note_queue_new(int ring_fd, size_t ring_bytes, struct error *error)
{
    struct note_queue *queue = xcalloc(1, sizeof *queue);
    size_t page_bytes = queue->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    queue->ring_bytes = ring_bytes;
    queue->writers_bytes = page_bytes + ring_bytes + LONGEST_NOTE_BYTES;
    queue->read_position = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
    queue->writers_pages =
        mmap(NULL, queue->writers_bytes, PROT_READ, MAP_SHARED, ring_fd, (off_t)page_bytes);
    queue->bell_fd = epoll_create1(EPOLL_CLOEXEC);
    /* By level, every note would wake us, and not only those that ask to. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    if (queue->read_position != MAP_FAILED && queue->writers_pages != MAP_FAILED &&
        epoll_ctl(queue->bell_fd, EPOLL_CTL_ADD, ring_fd, &interest) == 0)
        return queue;
    fail_errno(error, "cannot map the probe's buffer");
    note_queue_free(queue);
    return NULL;
}

void note_queue_free(struct note_queue *queue)
{
    if (!queue)
        return;
    if (queue->read_position != MAP_FAILED)
        munmap(queue->read_position, queue->page_bytes);
    if (queue->writers_pages != MAP_FAILED)
        munmap(queue->writers_pages, queue->writers_bytes);
    if (queue->bell_fd >= 0)
        close(queue->bell_fd);
    free(queue->words.items);
    free(queue->spare_words.items);
    free(queue->entries.items);
    free(queue);
}

int note_queue_bell(const struct note_queue *queue)
{
    return queue->bell_fd;
}

static struct note *append(word_array *words, const struct note *note)
{
    size_t start = words->count;
    words->count += note->size / sizeof(uint64_t);
    ARRAY_RESERVE(*words, words->count);
    return memcpy(&words->items[start], note, note->size);
}

static void drop_taken(struct note_queue *queue)
{
    word_array kept = queue->spare_words;
    kept.count = 0;
    queue->entries.count -= queue->taken;
    for (size_t i = 0; i < queue->entries.count; i++) {
        struct entry entry = queue->entries.items[queue->taken + i];
        queue->entries.items[i] = (struct entry){entry.time_ns, kept.count};
        append(&kept, (const struct note *)&queue->words.items[entry.word]);
    }
    queue->spare_words = queue->words;
    queue->words = kept;
    queue->taken = 0;
}

/* A writer that is still busy after a few microseconds has been interrupted. */
static uint32_t await_size(const uint32_t *header)
{
    uint32_t size = BPF_RINGBUF_BUSY_BIT;
    for (int tries = 0; tries < PATIENCE && size & BPF_RINGBUF_BUSY_BIT; tries++)
        size = __atomic_load_n(header, __ATOMIC_ACQUIRE);
    return size;
}

bool note_queue_collect(struct note_queue *queue, void (*arrived)(void *self, struct note *note),
                        void *self)
{
    struct epoll_event rung;
    epoll_wait(queue->bell_fd, &rung, 1, 0);
    if (queue->taken)
        drop_taken(queue);

    const char *ring = queue->writers_pages + queue->page_bytes;
    unsigned long at = *queue->read_position;
    unsigned long end = __atomic_load_n((unsigned long *)queue->writers_pages, __ATOMIC_ACQUIRE);
    while (at != end) {
        const char *header = ring + (at & (queue->ring_bytes - 1));
        uint32_t size = await_size((const uint32_t *)header);
        if (size & BPF_RINGBUF_BUSY_BIT)
            break;
        const struct note *note = (const struct note *)(header + BPF_RINGBUF_HDR_SZ);
        if (note->kind != NOTE_BELL) {
            size_t word = queue->words.count;
            struct note *copy = append(&queue->words, note);
            arrived(self, copy);
            *ARRAY_PUSH(queue->entries) = (struct entry){copy->time_ns, word};
        }
        at += BPF_RINGBUF_HDR_SZ + size;
    }
    __atomic_store_n(queue->read_position, at, __ATOMIC_RELEASE);
    return at == end;
}

static int by_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->word, b->word);
}

void note_queue_sort(struct note_queue *queue)
{
    ARRAY_SORT(queue->entries, by_time);
}

const struct note *note_queue_first(const struct note_queue *queue)
{
    if (queue->taken == queue->entries.count)
        return NULL;
    return (const struct note *)&queue->words.items[queue->entries.items[queue->taken].word];
}

void note_queue_pop(struct note_queue *queue)
{
    queue->taken++;
}
