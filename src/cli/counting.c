#include "cli/counting.h"

#include "base/stop.h"

bool can_count_in_kernel(const struct request *request)
{
    return !request->paths[0] && !selection_has_window(&request->selection);
}

struct count_probe *counting_open(const struct request *request, struct count_options options,
                                  struct error *error)
{
    options.selection = &request->selection;
    options.span = request->span;
    options.verbose = request->verbose;
    options.from_wakeup = request->from_wakeup;
    stop_on_signals();
    return count_open(&options, error);
}

struct display_clock counting_clock(void)
{
    return (struct display_clock){.time_of_day = true,
                                  .wall_offset_ns = wall_now_ns() - monotonic_now_ns()};
}

void counting_close(const struct request *request, struct count_probe *probe)
{
    struct count_losses losses = count_losses(probe);
    count_close(probe);
    if (losses.lost_events)
        note(request, "%s events were lost, so some waits are missing",
             count_words(losses.lost_events).text);
    if (losses.dropped_waits)
        note(request, "dropped %s waits, which missing events could have corrupted",
             count_words(losses.dropped_waits).text);
}
