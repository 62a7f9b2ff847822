#include <stdarg.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "render/escape.h"

void note(const struct request *request, const char *format, ...)
{
    char sentence[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    progress_clear();
    out_flush(request->out);
    char *safe = escaped_name(sentence);
    fprintf(stderr, "schedwhy: %s\n", safe);
    free(safe);
}
