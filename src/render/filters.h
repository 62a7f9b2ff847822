#pragma once

/* A selection as the options that ask for it, quoted for a shell, each after a space. */

#include "render/out.h"
#include "trace/selection.h"

void out_thread_filters(struct out *out, const struct selection *selection);
void out_cpu_filter(struct out *out, const struct selection *selection);
void out_time_filter(struct out *out, const struct selection *selection);
