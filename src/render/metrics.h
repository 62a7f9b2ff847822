#pragma once

/* Prometheus's text format. */

#include "render/out.h"
#include "view/metrics.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* For metrics_options.label_of: short, valid UTF-8, and ready to stand between quotes. */
char *metric_label(const char *text);

void render_metrics(struct out *out, const struct metrics *metrics);
