#pragma once

#include "render/rows.h"
#include "view/slices.h"

struct slices_writer;

/* Borrows the names and the engine, whose window gives the percentages their base. */
struct slices_writer *slices_writer_new(struct out *out, enum output_format format,
                                        const struct column_list *columns,
                                        const struct name_table *names,
                                        const struct engine *engine);
struct slices_sink slices_writer_sink(struct slices_writer *writer);
void slices_writer_close(struct slices_writer *writer);
