#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/units.h"

#define FIRST_SHOWN_AFTER_NS (500 * NS_PER_MS)
#define SHOWN_EVERY_NS (100 * NS_PER_MS)
#define BAR_WIDTH 30

static struct {
    bool probed, enabled, shares_terminal, visible;
    int64_t due_ns;
} bar;

void progress_clear(void)
{
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
}

void progress_show(const struct out *results, const char *doing, double fraction)
{
    if (!bar.probed) {
        const char *terminal = getenv("TERM");
        bar.probed = true;
        bar.enabled = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
        bar.shares_terminal = isatty(results->fd);
        bar.due_ns = monotonic_now_ns() + FIRST_SHOWN_AFTER_NS;
    }
    if (!bar.enabled || fraction < 0)
        return;
    if (bar.shares_terminal && (results->flushed_bytes || results->at != results->start)) {
        progress_clear();
        return;
    }
    int64_t now_ns = monotonic_now_ns();
    if (now_ns < bar.due_ns)
        return;
    bar.due_ns = now_ns + SHOWN_EVERY_NS;
    bar.visible = true;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", doing, BAR_WIDTH, (int)(fraction * BAR_WIDTH),
            "##############################", fraction * 100);
}
