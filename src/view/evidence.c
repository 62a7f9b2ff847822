#include "view/evidence.h"

#include "base/idmap.h"
#include "view/neighbour.h"

/* The circumstances of shorter waits cost more to look up than they could weigh. */
#define SURROUNDINGS_MATTER_NS (20 * NS_PER_US)
/* Every one of the first waits is read. After them, about one in so many. */
#define WAITS_READ_IN_FULL 50000
#define WAITS_PER_READING 16
/* A thread's waiting is sampled at least this finely, and never more finely than the other. */
#define LEAST_PARTS 16
#define MOST_PARTS 512

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool named_alike(const struct task_id *a, const struct task_id *b)
{
    const char *left = a->comm.text, *right = b->comm.text;
    size_t same = 0;
    while (left[same] && left[same] == right[same] && !is_digit(left[same]))
        same++;
    /* A slash marks a kernel thread, and those are no pool that anyone could shrink. */
    return a->named && b->named && same >= 2 && (!left[same] || is_digit(left[same])) &&
           (!right[same] || is_digit(right[same])) && !memchr(left, '/', same);
}

bool threads_are_kin(const struct thread *a, const struct thread *b)
{
    if (a->id.pid != ID_UNKNOWN && b->id.pid != ID_UNKNOWN)
        return a->id.pid == b->id.pid;
    return named_alike(&a->id, &b->id);
}

static inline void suspect(struct suspects *suspects, const struct suspect *news)
{
    struct suspect *place = suspects->items;
    for (struct suspect *known = place, *end = place + suspects->count; known < end; known++) {
        if (known->key == news->key) {
            known->ns = add_ns(known->ns, news->ns);
            known->rank_ns = add_ns(known->rank_ns, news->ns);
            if (news->longest_ns > known->longest_ns) {
                known->longest_ns = news->longest_ns;
                known->prio = news->prio;
            }
            return;
        }
        place = known->rank_ns < place->rank_ns ? known : place;
    }
    thread_hold(news->thread);
    if (suspects->count < MOST_SUSPECTS)
        place = &suspects->items[suspects->count++];
    else
        thread_release(place->thread);
    int64_t rank_ns = add_ns(place->rank_ns, news->ns);
    *place = *news;
    place->rank_ns = rank_ns;
}

struct reading {
    struct evidence *evidence;
    const struct thread *victim;
    int32_t recorder_pid;
    double weight; /* above 1 when the wait stands for skipped ones too */
    int64_t task_ns, own_cpu_idle_ns;
    const struct thread *last_culprit;
    int64_t held_ns; /* by it, in one go but for interrupts */
};

static inline int64_t scaled_ns(int64_t length_ns, double weight)
{
    return weight == 1 ? length_ns : (int64_t)MIN((double)length_ns * weight, (double)TIME_MAX / 2);
}

static inline void add_task(struct reading *reading, const struct segment *segment,
                            int64_t length_ns)
{
    struct evidence *evidence = reading->evidence;
    struct thread *culprit = segment->culprit;
    reading->held_ns =
        segment->length_ns + (culprit == reading->last_culprit ? reading->held_ns : 0);
    reading->last_culprit = culprit;
    struct suspect news = {culprit->serial,  culprit,       length_ns, 0,
                           reading->held_ns, segment->prio, {{0}}};
    if (evidence->by_name) {
        news.name = culprit->id.named ? culprit->id.comm : comm_from("?", 1);
        news.key = hash_bytes(news.name.text, strlen(news.name.text));
    }
    reading->task_ns += segment->length_ns;
    suspect(&evidence->threads, &news);
    if (unlikely(culprit->id.pid == reading->recorder_pid && culprit->id.pid != ID_UNKNOWN))
        evidence->recorder_ns = add_ns(evidence->recorder_ns, length_ns);
    if (prio_is_realtime(segment->prio)) {
        evidence->realtime_ns = add_ns(evidence->realtime_ns, length_ns);
    } else if (threads_are_kin(culprit, reading->victim)) {
        evidence->own_ns = add_ns(evidence->own_ns, length_ns);
    } else {
        news.key = neighbour_key(culprit, reading->victim);
        suspect(&evidence->neighbours, &news);
    }
}

static void note_longest_throttle(struct evidence *evidence, struct cgroup *limiter,
                                  int64_t length_ns)
{
    if (length_ns <= evidence->longest_throttle_ns)
        return;
    evidence->longest_throttle_ns = length_ns;
    cgroup_hold(limiter);
    cgroup_release(evidence->limiter);
    evidence->limiter = limiter;
}

static void note_longest_handler(struct evidence *evidence, const char *handler, int64_t length_ns)
{
    if (length_ns <= evidence->longest_handler_ns)
        return;
    evidence->longest_handler_ns = length_ns;
    evidence->handler = handler;
}

static void add_segment(void *self, const struct segment *segment)
{
    struct reading *reading = self;
    struct evidence *evidence = reading->evidence;
    int64_t length_ns = scaled_ns(segment->length_ns, reading->weight);
    evidence->cause_ns[segment->cause] = add_ns(evidence->cause_ns[segment->cause], length_ns);
    if (segment->cause == CAUSE_TASK) {
        add_task(reading, segment, length_ns);
    } else if (segment->cause == CAUSE_IDLE) {
        reading->own_cpu_idle_ns += segment->length_ns;
    } else if (segment->cause == CAUSE_THROTTLED) {
        reading->own_cpu_idle_ns += segment->length_ns;
        if (!segment->limiter)
            evidence->inferred_throttled_ns = add_ns(evidence->inferred_throttled_ns, length_ns);
        note_longest_throttle(evidence, segment->limiter, segment->length_ns);
    } else if (segment->cause != CAUSE_UNKNOWN) {
        note_longest_handler(evidence, segment->handler, segment->length_ns);
    }
}

static void add_surroundings(const struct reading *reading, struct surroundings around)
{
    struct evidence *evidence = reading->evidence;
    const struct affinity *affinity = reading->victim->affinity;
    evidence->stolen_ns = add_ns(evidence->stolen_ns, scaled_ns(around.stolen_ns, reading->weight));
    int64_t elsewhere_ns = MIN(around.any_idle_ns - reading->own_cpu_idle_ns, reading->task_ns);
    if (elsewhere_ns <= 0)
        return;
    elsewhere_ns = scaled_ns(elsewhere_ns, reading->weight);
    bool excluded =
        affinity && (affinity->cpu_count == 1 || (around.idle_allowed_cpu == CPU_UNKNOWN &&
                                                  around.idle_excluded_cpu != CPU_UNKNOWN));
    int idle_cpu = excluded ? around.idle_excluded_cpu : around.idle_allowed_cpu;
    if (idle_cpu != CPU_UNKNOWN || !evidence->elsewhere_ns)
        evidence->idle_cpu = idle_cpu;
    evidence->elsewhere_ns = add_ns(evidence->elsewhere_ns, elsewhere_ns);
    evidence->excluded_ns = add_ns(evidence->excluded_ns, excluded ? elsewhere_ns : 0);
}

/* It stands for `skipped_ns` of other waits too. `waited_ns` is TIME_UNKNOWN to walk it all. */
static void read_wait(struct evidence *evidence, struct engine *engine, const struct wait *wait,
                      int64_t skipped_ns, int64_t waited_ns)
{
    if (!wait->delay_ns)
        return;
    int64_t stands_for_ns = add_ns(wait->delay_ns, skipped_ns);
    struct reading reading = {
        .evidence = evidence,
        .victim = wait->thread,
        .recorder_pid = engine_facts(engine)->recorder_pid,
        .weight = (double)stands_for_ns / (double)wait->delay_ns,
    };
    evidence->total_ns = add_ns(evidence->total_ns, stands_for_ns);
    evidence->sampled |= skipped_ns > 0;
    if (waited_ns == TIME_UNKNOWN)
        causes_walk(engine, wait, add_segment, &reading);
    else
        evidence->sampled |= !causes_estimate(engine, wait, waited_ns, add_segment, &reading);
    if (wait->delay_ns >= SURROUNDINGS_MATTER_NS || wait->thread->affinity)
        add_surroundings(&reading, causes_surroundings(engine, wait));
}

void evidence_add_in_full(struct evidence *evidence, struct engine *engine, const struct wait *wait)
{
    read_wait(evidence, engine, wait, 0, TIME_UNKNOWN);
}

void sampler_read(struct sampler *sampler, struct engine *engine, const struct wait *wait)
{
    const struct engine_totals *totals = engine_totals(engine);
    if (!sampler->evidence)
        sampler->evidence = xcalloc(1, sizeof *sampler->evidence);
    /* Cutting a growing total in so many parts takes about four times as many readings. */
    uint64_t parts = (WAITS_READ_IN_FULL + totals->picked_waits / WAITS_PER_READING) /
                     (4 * MAX(totals->picked_threads, 1));
    parts = MIN(MAX(parts, LEAST_PARTS), MOST_PARTS);
    int64_t waited_ns = add_ns(sampler->evidence->total_ns, wait->delay_ns);
    read_wait(sampler->evidence, engine, wait, sampler->skipped_ns,
              scaled_ns(waited_ns, MAX((double)CAUSES_MOST_SAMPLES / (double)parts, 1)));
    sampler->skipped_ns = 0;
    if (totals->picked_waits >= WAITS_READ_IN_FULL)
        sampler->stride_ns = sampler->evidence->total_ns / (int64_t)parts;
}

static void scale_suspects(struct suspects *suspects, double weight)
{
    for (unsigned i = 0; i < suspects->count; i++)
        suspects->items[i].ns = scaled_ns(suspects->items[i].ns, weight);
}

struct evidence *sampler_settle(struct sampler *sampler)
{
    struct evidence *evidence = sampler->evidence;
    if (!evidence || (!evidence->sampled && !sampler->skipped_ns))
        return evidence;
    int64_t read_ns = evidence->total_ns;
    evidence->total_ns = add_ns(read_ns, sampler->skipped_ns);
    double weight = (double)evidence->total_ns / (double)MAX(read_ns, 1);
    int64_t *parts_ns[] = {&evidence->realtime_ns, &evidence->own_ns,
                           &evidence->recorder_ns, &evidence->inferred_throttled_ns,
                           &evidence->stolen_ns,   &evidence->elsewhere_ns,
                           &evidence->excluded_ns};
    for (size_t i = 0; i < COUNT_OF(parts_ns); i++)
        *parts_ns[i] = scaled_ns(*parts_ns[i], weight);
    scale_suspects(&evidence->threads, weight);
    scale_suspects(&evidence->neighbours, weight);
    /* What rounding lost goes to the largest cause, so that the causes sum to the total. */
    int64_t sum_ns = 0, *largest_ns = evidence->cause_ns;
    for (int64_t *cause_ns = evidence->cause_ns; cause_ns < evidence->cause_ns + CAUSE_COUNT;
         cause_ns++) {
        sum_ns = add_ns(sum_ns, *cause_ns = scaled_ns(*cause_ns, weight));
        largest_ns = *cause_ns > *largest_ns ? cause_ns : largest_ns;
    }
    *largest_ns = MIN(MAX(*largest_ns + evidence->total_ns - sum_ns, 0), TIME_MAX);
    evidence->sampled = true;
    sampler->skipped_ns = 0;
    return evidence;
}

void sampler_free(struct sampler *sampler)
{
    if (sampler->evidence)
        evidence_free(sampler->evidence);
    free(sampler->evidence);
    *sampler = (struct sampler){0};
}

void evidence_merge(struct evidence *into, const struct evidence *from)
{
    if (from->elsewhere_ns > into->elsewhere_ns)
        into->idle_cpu = from->idle_cpu;
    into->total_ns = add_ns(into->total_ns, from->total_ns);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        into->cause_ns[cause] = add_ns(into->cause_ns[cause], from->cause_ns[cause]);
    into->realtime_ns = add_ns(into->realtime_ns, from->realtime_ns);
    into->own_ns = add_ns(into->own_ns, from->own_ns);
    into->recorder_ns = add_ns(into->recorder_ns, from->recorder_ns);
    into->inferred_throttled_ns = add_ns(into->inferred_throttled_ns, from->inferred_throttled_ns);
    into->stolen_ns = add_ns(into->stolen_ns, from->stolen_ns);
    into->elsewhere_ns = add_ns(into->elsewhere_ns, from->elsewhere_ns);
    into->excluded_ns = add_ns(into->excluded_ns, from->excluded_ns);
    into->sampled |= from->sampled;
    note_longest_throttle(into, from->limiter, from->longest_throttle_ns);
    note_longest_handler(into, from->handler, from->longest_handler_ns);
    for (unsigned i = 0; i < from->threads.count; i++)
        suspect(&into->threads, &from->threads.items[i]);
    for (unsigned i = 0; i < from->neighbours.count; i++)
        suspect(&into->neighbours, &from->neighbours.items[i]);
}

void evidence_free(struct evidence *evidence)
{
    for (unsigned i = 0; i < evidence->threads.count; i++)
        thread_release(evidence->threads.items[i].thread);
    for (unsigned i = 0; i < evidence->neighbours.count; i++)
        thread_release(evidence->neighbours.items[i].thread);
    cgroup_release(evidence->limiter);
    *evidence = (struct evidence){0};
}
