#pragma once

/* Causes and verdicts in words. Strings that the caller frees are already safe for a terminal. */

#include "render/words.h"
#include "view/verdict.h"

const char *cause_name(enum cause cause);
const char *verdict_name(enum verdict verdict);
/* "FIFO 50", "real-time 50" where the trace has no policy, "nice 0". */
struct words policy_words(int policy, int prio);
/* The readable name, escaped, and cut in the middle if it is very long. */
struct words cgroup_words(const char *path);
/* "20 ms per 100 ms", or "none". */
struct words quota_words(const struct cgroup_settings *group);

/* "68% of it because /web had used up its CPU quota". */
char *verdict_reason(const struct judgement *judgement);
/* The same for a table's cell: "68% quota of /web (20 ms per 100 ms)". */
char *verdict_brief(const struct judgement *judgement);
/* "quota 1.11 s, other tasks 490 ms, unknown 30.0 ms", without those under 1%. */
char *verdict_breakdown(const struct judgement *judgement);

/* The columns that text is folded to. */
int screen_width(const struct out *out);
/* A paragraph under a label such as "TRY". It frees the text. */
void out_labelled(struct out *out, const char *label, char *text);
/* Likewise, but on one line so that it can be pasted, and the caller keeps it. */
void out_command_line(struct out *out, const char *label, const char *line);
