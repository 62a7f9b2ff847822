#include "render/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "render/escape.h"

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[] = {NULL, "preempt", "wakeup", "new"};
    return (size_t)kind < COUNT_OF(names) ? names[kind] : NULL;
}

const char *context_name(enum context context)
{
    static const char *const names[] = {NULL, "task", "softirq", "hardirq", "nmi"};
    return (size_t)context < COUNT_OF(names) ? names[context] : NULL;
}

struct words duration_words(int64_t duration_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct words words = {"unknown"};
    double value = (double)duration_ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    if (duration_ns != TIME_UNKNOWN)
        snprintf(words.text, sizeof words.text, "%.*f %s", decimals, value, units[unit]);
    return words;
}

struct words percent_words(int64_t part, int64_t whole)
{
    struct words words = {"<0.1%"};
    double percent = whole > 0 ? 100.0 * (double)part / (double)whole : 0;
    if (part == 0 || percent >= 0.1)
        snprintf(words.text, sizeof words.text, "%.*f%%", part && percent < 0.95, percent);
    return words;
}

struct words count_words(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct words words = {""};
    char *at = words.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return words;
}

struct words task_words(const struct task_id *task)
{
    struct words words;
    char *name = escaped_name(task_name(task));
    snprintf(words.text, sizeof words.text, "%s[%" PRId32 "]", name, task->tid);
    free(name);
    return words;
}

void out_moment(struct out *out, struct display_clock *clock, int64_t time_ns, int width)
{
    if (!clock->time_of_day) {
        out_seconds(out, time_ns, width);
        return;
    }
    time_t second = (time_t)((time_ns + clock->wall_offset_ns) / NS_PER_S);
    struct tm local;
    if ((second != clock->shown_second || !*clock->shown) && localtime_r(&second, &local))
        strftime(clock->shown, sizeof clock->shown, "%H:%M:%S", &local);
    clock->shown_second = second;
    out_name(out, clock->shown, width);
}
