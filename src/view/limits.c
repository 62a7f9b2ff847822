#include "view/limits.h"

#include "base/units.h"

const char *metric_name(enum metric metric)
{
    static const char *const names[METRIC_COUNT] = {"p50", "p90",   "p99",   "p99.9", "max",
                                                    "avg", "total", "share", "growth"};
    return names[metric];
}

static bool parse_limit(struct limits *limits, char *item)
{
    char *value = strchr(item, '=');
    if (!value)
        return false;
    *value++ = '\0';
    enum metric metric = strcmp(item, "p999") == 0 ? METRIC_P999 : METRIC_P50;
    while (metric < METRIC_COUNT && strcmp(item, metric_name(metric)) != 0 &&
           strcmp(item, "p999") != 0)
        metric++;
    if (metric == METRIC_COUNT)
        return false;
    struct limit *limit = &limits->by_metric[metric];
    limit->set = true;
    if (metric < METRIC_FIRST_PERCENTAGE)
        return parse_duration(value, 0, &limit->most);
    char *sign = value + strspn(value, "0123456789.");
    if (strcmp(sign, "%") != 0)
        return false;
    *sign = '\0';
    return parse_duration(value, PERCENT_UNIT, &limit->most);
}

bool limits_parse(void *limits, const char *text, struct error *error)
{
    char *copy = xstrdup(text), *rest = copy;
    bool ok = true;
    for (char *item; ok && (item = strsep(&rest, ","));)
        ok = parse_limit(limits, item);
    free(copy);
    return ok || fail_usage(error,
                            "--fail-over takes p50, p90, p99, p99.9, max, avg or total with a time "
                            "(p99=2ms), or share or growth with a percentage (share=5%%), not '%s'",
                            text);
}

void limits_test(struct limits *limits, enum metric metric, int64_t value,
                 const struct task_id *task)
{
    struct limit *limit = &limits->by_metric[metric];
    if (value > limit->worst) {
        limit->worst = value;
        limit->task = *task;
    }
}

void limits_test_waits(struct limits *limits, const struct histogram *waits,
                       const struct task_id *task)
{
    static const double fractions[] = {0.5, 0.9, 0.99, 0.999, 1};
    if (!waits->count)
        return;
    for (enum metric metric = METRIC_P50; metric <= METRIC_MAX; metric++)
        if (limits->by_metric[metric].set)
            limits_test(limits, metric, histogram_percentile_ns(waits, fractions[metric]), task);
    limits_test(limits, METRIC_AVERAGE, waits->total_ns / (int64_t)waits->count, task);
    limits_test(limits, METRIC_TOTAL, waits->total_ns, task);
}

int64_t share_in_percent_units(int64_t part, int64_t whole)
{
    return (int64_t)(MIN((double)part / (double)MAX(whole, 1), 1e6) * 100 * PERCENT_UNIT);
}
