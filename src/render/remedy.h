#pragma once

/* What to try, as far as the evidence goes. It is only ever suggested. */

#include "render/out.h"
#include "view/check.h"

/* Both are safe for a terminal. */
struct remedy {
    char *advice;
    char *command; /* for a root shell; NULL if no one command would do */
};

struct remedy_context {
    const struct trace_facts *facts;
    unsigned cpu_count;
    int64_t span_ns;
    const struct spending *spending; /* of the quota that ran out; may be NULL */
};

struct remedy remedy_for(const struct judgement *judgement, const struct remedy_context *context);
struct remedy remedy_for_finding(const struct check_result *result, const struct finding *finding);
void remedy_free(struct remedy *remedy);
/* The TRY paragraph. */
void out_remedy(struct out *out, const struct remedy *remedy);
