/* In place of sqlite.c, in a build without the library. */

#include "render/export/exporter.h"

struct exporter *sqlite_exporter_new(const struct export_job *job, struct error *error)
{
    (void)job;
    fail(error,
         "this schedwhy was built without SQLite: import the output of --format csv instead");
    return NULL;
}
