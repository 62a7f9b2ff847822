/* Charges waits to the entries that they span, and pays each entry's total out once. */

#include "engine/history.h"

#define PREFETCH_DISTANCE 8

static inline int64_t add_signed_ns(int64_t sum_ns, int64_t length_ns)
{
    return MAX(add_ns(sum_ns, length_ns), -TIME_MAX);
}

static inline void owe_part(struct debt *debt, int64_t length_ns, bool slow, bool inferred)
{
    debt->part_ns = add_signed_ns(debt->part_ns, length_ns);
    if (slow)
        debt->slow_part_ns = add_signed_ns(debt->slow_part_ns, length_ns);
    if (inferred)
        debt->inferred_part_ns = add_signed_ns(debt->inferred_part_ns, length_ns);
}

static inline void step(struct debt *debt, int by, bool slow, bool inferred)
{
    debt->waits_step += by;
    debt->slow_step += by * slow;
    debt->inferred_step += by * inferred;
}

void charge_stay(struct cpu_log *log, const struct stay *stay, bool slow)
{
    if (unlikely(log->debts.capacity < log->entries.capacity)) {
        size_t old = log->debts.capacity;
        ARRAY_RESERVE(log->debts, log->entries.capacity);
        memset(log->debts.items + old, 0, (log->debts.capacity - old) * sizeof *log->debts.items);
    }
    const struct entry *entries = log->entries.items;
    struct debt *debts = log->debts.items;
    size_t first = first_entry_of(log, stay), last = entry_at(log, stay->end_ns);
    log->debts.count = MAX(log->debts.count, last + 1);
    /* As if it spanned all from `first` up to `last`, with the two ends then put right. */
    step(&debts[first], 1, slow, stay->inferred);
    step(&debts[last], -1, slow, stay->inferred);
    owe_part(&debts[first], entries[first].start_ns - stay->start_ns, slow, stay->inferred);
    if (stay->end_ns > entries[last].start_ns)
        owe_part(&debts[last], stay->end_ns - entries[last].start_ns, slow, stay->inferred);
}

static inline int64_t owed_ns(int64_t length_ns, int64_t waits, int64_t part_ns)
{
    int64_t whole_ns;
    if (__builtin_mul_overflow(length_ns, waits, &whole_ns))
        return TIME_MAX;
    return MAX(add_ns(MIN(whole_ns, TIME_MAX), part_ns), 0);
}

void pay_charges(struct history *history, unsigned cpu)
{
    struct cpu_log *log = &history->logs.items[cpu];
    int64_t waits = 0, slow_waits = 0, inferred_waits = 0;
    for (size_t at = 0; at < log->debts.count; at++) {
        const struct entry *entry = &log->entries.items[at];
        struct debt debt = log->debts.items[at];
        log->debts.items[at] = (struct debt){0};
        if (at + PREFETCH_DISTANCE < log->debts.count &&
            entry[PREFETCH_DISTANCE].cause == CAUSE_TASK)
            __builtin_prefetch(entry[PREFETCH_DISTANCE].thread->slots +
                               sizeof(struct queue_history));
        int64_t length_ns = entry_end_ns(log, at) - entry->start_ns;
        waits += debt.waits_step;
        slow_waits += debt.slow_step;
        inferred_waits += debt.inferred_step;
        struct charge charge = {owed_ns(length_ns, waits, debt.part_ns), 0, 0};
        if (slow_waits | debt.slow_part_ns)
            charge.slow_ns = owed_ns(length_ns, slow_waits, debt.slow_part_ns);
        if (inferred_waits | debt.inferred_part_ns)
            charge.inferred_ns = owed_ns(length_ns, inferred_waits, debt.inferred_part_ns);
        if (!charge.ns)
            continue;
        struct segment segment = segment_of(entry, (int)cpu, charge.inferred_ns > 0,
                                            entry->start_ns, MIN(length_ns, charge.ns));
        history->payee(history->payee_self, &segment, charge);
    }
    log->debts.count = 0;
}

void history_pay_charges(struct history *history)
{
    for (unsigned cpu = 0; cpu < history->logs.count; cpu++)
        pay_charges(history, cpu);
}
