#pragma once

#include "render/rows.h"
#include "view/info.h"

void render_info(struct out *out, enum output_format format, const struct trace_info *info);
