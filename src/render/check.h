#pragma once

#include "render/rows.h"
#include "view/check.h"

/* How far to trust a result. */
struct caveats {
    const char *const *notes;           /* ends with NULL */
    const struct engine_totals *totals; /* of all threads, whatever the filters */
};

struct check_layout {
    enum output_format format;
    bool every_thread;
    const char *source; /* how a next command names the trace, already quoted; NULL if live */
    struct caveats caveats;
};

void render_check(struct out *out, const struct check_result *result,
                  const struct check_layout *layout);
/* The verdict in a sentence, safe for a terminal. The caller frees it. */
char *check_sentence(const struct check_result *result, const struct engine_totals *totals);
/* Whether it found nothing, but in a trace that lacks too many waits to call that healthy. */
bool check_is_inconclusive(const struct check_result *result, const struct engine_totals *totals);
/* Likewise the EVIDENCE and TRUST paragraphs. */
char *check_evidence(const struct judgement *judgement);
char *check_trust(const struct check_result *result, const struct caveats *caveats);
/* Whether TRUST says to take care. */
bool check_has_doubts(const struct caveats *caveats);
/* For a limit that was exceeded. The caller frees it. */
char *limit_sentence(const struct limits *limits, enum metric metric);
/* The NEXT line, with `arguments` between the program and the source. */
void out_next_command(struct out *out, const char *source, const char *arguments);
