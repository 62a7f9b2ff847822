#pragma once

/* One output format of `export`. It observes the engine, and writes as the trace goes by. */

#include "base/output_file.h"
#include "render/out.h"
#include "view/flames.h"

struct export_job {
    struct engine *engine;
    struct output_file *file;
    struct out *out; /* on the file's descriptor */
    int64_t slow_ns;
    enum flame_unit unit;
};

/* What the user should be told about the result. */
struct export_caveats {
    uint64_t sampled_waits;
    bool merged_names;
};

/* A format embeds this as its first member. */
struct exporter {
    /* After the engine has finished. The caller then flushes `out` and commits the file. */
    bool (*finish)(struct exporter *exporter, struct export_caveats *caveats, struct error *error);
    void (*close)(struct exporter *exporter);
    bool failed; /* reading on is pointless, and finish() will say why */
};

/* Each borrows the job. NULL on an error. */
struct exporter *perfetto_exporter_new(const struct export_job *job, struct error *error);
struct exporter *sqlite_exporter_new(const struct export_job *job, struct error *error);
struct exporter *folded_exporter_new(const struct export_job *job, struct error *error);
