#pragma once

#include "render/rows.h"
#include "view/latency.h"

void render_latency(struct out *out, enum output_format format, const struct latency_row *rows,
                    size_t count);
