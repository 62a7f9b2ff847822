/* A SQLite database. Only this file uses the library. docs/export.md describes the tables. */

#include <sqlite3.h>
#include <stdio.h>

#include "render/escape.h"
#include "render/export/exporter.h"
#include "render/info.h"
#include "render/verdict.h"
#include "view/state_name.h"
#include "view/tables.h"
#include "view/trust.h"

/* Most of an insert's cost is for the statement, not the row. */
#define BATCH_ROWS 32
#define MOST_COLUMNS 16

/* It is private until it is whole, so it needs no journal. A small cache makes sorting quicker. */
static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
    "PRAGMA cache_size = -1000; PRAGMA user_version = 1; BEGIN;"
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value);"
    "CREATE TABLE notes (note TEXT);"
    "CREATE TABLE threads (id INTEGER PRIMARY KEY, tid INTEGER, pid INTEGER, comm TEXT,"
    " process TEXT, cgroup TEXT, priority INTEGER, selected INTEGER, exited INTEGER,"
    " runtime_ns INTEGER, wait_count INTEGER, waited_ns INTEGER);"
    "CREATE TABLE slices (thread_id INTEGER REFERENCES threads, cpu INTEGER, start_ns INTEGER,"
    " duration_ns INTEGER, end_state TEXT, priority INTEGER, wait_id INTEGER REFERENCES waits);"
    "CREATE TABLE waits (id INTEGER PRIMARY KEY, thread_id INTEGER REFERENCES threads,"
    " cpu INTEGER, kind TEXT, start_ns INTEGER, end_ns INTEGER, delay_ns INTEGER,"
    " waker_id INTEGER REFERENCES threads, waker_tid INTEGER, waker_context TEXT, exact INTEGER);"
    "CREATE TABLE causes (wait_id INTEGER REFERENCES waits, rank INTEGER, cause TEXT,"
    " culprit_id INTEGER REFERENCES threads, detail TEXT, ns INTEGER, inferred INTEGER,"
    " PRIMARY KEY (wait_id, rank)) WITHOUT ROWID;";

/* Made last, which is quicker than keeping them up to date. */
static const char indexes[] = "CREATE INDEX threads_by_tid ON threads (tid);"
                              "CREATE INDEX slices_by_thread ON slices (thread_id);"
                              "CREATE INDEX slices_by_start ON slices (start_ns);"
                              "CREATE INDEX waits_by_thread ON waits (thread_id);"
                              "CREATE INDEX waits_by_delay ON waits (delay_ns);"
                              "COMMIT;";

struct value {
    enum {
        VALUE_NULL,
        VALUE_NUMBER,
        VALUE_WORD, /* of the program's own */
        VALUE_NAME, /* escaped, and to be freed */
    } type;
    union {
        int64_t number;
        const char *word;
        char *name;
    };
};

struct table {
    const char *name;
    size_t columns, pending;
    sqlite3_stmt *full_batch;
    struct value values[BATCH_ROWS * MOST_COLUMNS];
};

struct sqlite_exporter {
    struct exporter exporter;
    struct engine *engine;
    struct tables *view;
    struct info_view *info;
    sqlite3 *database;
    struct error failure;
    struct table threads, slices, waits, causes, notes;
    struct state_name states[2][UINT8_MAX + 1];
};

static struct value number(int64_t value)
{
    return (struct value){VALUE_NUMBER, .number = value};
}

static struct value known(int64_t value)
{
    return (struct value){value < 0 ? VALUE_NULL : VALUE_NUMBER, .number = value};
}

static struct value priority(int prio)
{
    return (struct value){prio == PRIO_UNKNOWN ? VALUE_NULL : VALUE_NUMBER, .number = prio};
}

static struct value word(const char *text)
{
    return (struct value){text && *text ? VALUE_WORD : VALUE_NULL, .word = text};
}

/* The sqlite3 shell prints text as it is, so it is escaped as for a terminal. */
static struct value name(const char *text)
{
    return (struct value){text ? VALUE_NAME : VALUE_NULL, .name = text ? escaped_name(text) : NULL};
}

static bool check(struct sqlite_exporter *sqlite, int status)
{
    if (status != SQLITE_OK && status != SQLITE_DONE && !sqlite->exporter.failed) {
        sqlite->exporter.failed = true;
        fail(&sqlite->failure,
             "cannot write the database: %s (it is built in /var/tmp; TMPDIR names another place)",
             sqlite3_errmsg(sqlite->database));
    }
    return !sqlite->exporter.failed;
}

static sqlite3_stmt *prepare(struct sqlite_exporter *sqlite, const char *text)
{
    sqlite3_stmt *statement = NULL;
    check(sqlite, sqlite3_prepare_v2(sqlite->database, text, -1, &statement, NULL));
    return statement;
}

static sqlite3_stmt *prepare_insert(struct sqlite_exporter *sqlite, const struct table *table)
{
    struct out *out = out_to_memory();
    out_printf(out, "INSERT OR FAIL INTO %s VALUES (?", table->name);
    for (size_t i = 1; i < table->pending; i++)
        out_text(out, i % table->columns ? ",?" : "),(?");
    out_char(out, ')');
    char *text = out_take_text(out);
    sqlite3_stmt *statement = prepare(sqlite, text);
    free(text);
    return statement;
}

static void drop_pending(struct table *table)
{
    for (size_t i = 0; i < table->pending; i++)
        if (table->values[i].type == VALUE_NAME)
            free(table->values[i].name);
    table->pending = 0;
}

static void insert_pending(struct sqlite_exporter *sqlite, struct table *table,
                           sqlite3_stmt *insert)
{
    if (!sqlite->exporter.failed) {
        for (int i = 0; i < (int)table->pending; i++) {
            const struct value *value = &table->values[i];
            if (value->type == VALUE_NUMBER)
                sqlite3_bind_int64(insert, i + 1, value->number);
            else if (value->type == VALUE_NULL)
                sqlite3_bind_null(insert, i + 1);
            else
                sqlite3_bind_text(insert, i + 1, value->word, -1, SQLITE_STATIC);
        }
        check(sqlite, sqlite3_step(insert));
        sqlite3_reset(insert);
    }
    drop_pending(table);
}

static void add_row(struct sqlite_exporter *sqlite, struct table *table, const struct value *row,
                    size_t columns)
{
    memcpy(table->values + table->pending, row, columns * sizeof *row);
    table->columns = columns;
    table->pending += columns;
    if (table->pending < BATCH_ROWS * columns)
        return;
    if (!table->full_batch)
        table->full_batch = prepare_insert(sqlite, table);
    insert_pending(sqlite, table, table->full_batch);
}

static void on_life(void *self, const struct life_row *life)
{
    struct sqlite_exporter *sqlite = self;
    const struct thread *thread = life->thread;
    const struct value row[] = {
        number((int64_t)thread->serial),
        number(thread->id.tid),
        known(thread->id.pid),
        name(task_name(&thread->id)),
        name(life->process_name),
        name(thread->cgroup ? thread->cgroup->settings.path : NULL),
        priority(thread->id.prio),
        number(thread->selected),
        number(thread->state == THREAD_DEAD),
        number(life->runtime_ns),
        number(life->waits),
        number(life->waited_ns),
    };
    add_row(sqlite, &sqlite->threads, row, COUNT_OF(row));
}

static void on_slice(void *self, const struct slice *slice, int64_t wait_id)
{
    struct sqlite_exporter *sqlite = self;
    struct state_name *state = &sqlite->states[slice->preempted][(uint8_t)slice->end_state];
    *state = state_name_of(slice->end_state, slice->preempted);
    const struct value row[] = {
        number((int64_t)slice->thread->serial),
        number(slice->cpu),
        number(slice->start_ns),
        known(slice->duration_ns),
        word(state->text),
        priority(slice->prio),
        known(wait_id),
    };
    add_row(sqlite, &sqlite->slices, row, COUNT_OF(row));
}

static void add_cause(struct sqlite_exporter *sqlite, int64_t wait_id, size_t rank,
                      const struct cause_share *share)
{
    const struct value row[] = {
        number(wait_id),
        number((int64_t)rank),
        word(cause_name(share->cause)),
        known(share->culprit_serial ? (int64_t)share->culprit_serial : -1),
        name(share->detail),
        number(share->ns),
        number(share->inferred),
    };
    add_row(sqlite, &sqlite->causes, row, COUNT_OF(row));
}

static void on_wait(void *self, const struct wait_row *given)
{
    struct sqlite_exporter *sqlite = self;
    const struct wait *wait = given->wait;
    const struct task_id *waker = wakeup_waker(&wait->wakeup);
    const struct value row[] = {
        number(given->id),
        number((int64_t)wait->thread->serial),
        known(wait->cpu),
        word(wait_kind_name(wait->kind)),
        number(wait->start_ns),
        known(wait->end_ns),
        number(wait->delay_ns),
        known(given->waker_life),
        known(waker ? waker->tid : ID_UNKNOWN),
        word(context_name(wait->wakeup.context)),
        number(given->causes->exact),
    };
    add_row(sqlite, &sqlite->waits, row, COUNT_OF(row));
    for (size_t i = 0; i < given->causes->shares.list.count; i++)
        add_cause(sqlite, given->id, i + 1, &given->causes->shares.list.items[i]);
}

static void escape_in_place(char *text, size_t size)
{
    char *escaped = escaped_name(text);
    snprintf(text, size, "%s", escaped);
    free(escaped);
}

/* They are the fields of `info --format json`. */
static void add_facts(struct sqlite_exporter *sqlite)
{
    struct trace_info info = info_view_result(sqlite->info);
    struct trace_facts facts = *info.facts;
    escape_in_place(facts.kernel_release, sizeof facts.kernel_release);
    escape_in_place(facts.clock, sizeof facts.clock);
    info.facts = &facts;
    struct out *out = out_to_memory();
    render_info(out, FORMAT_JSON, &info);
    char *json = out_take_text(out);
    sqlite3_stmt *insert = prepare(sqlite, "INSERT INTO facts SELECT key, value FROM json_each(?)");
    if (insert && check(sqlite, sqlite3_bind_text(insert, 1, json, -1, SQLITE_STATIC)))
        check(sqlite, sqlite3_step(insert));
    sqlite3_finalize(insert);
    free(json);
}

static void add_notes(struct sqlite_exporter *sqlite)
{
    char **notes = trust_notes(sqlite->engine);
    for (char **note = notes; *note; note++)
        add_row(sqlite, &sqlite->notes, (struct value[]){name(*note)}, 1);
    trust_notes_free(notes);
}

static void end_tables(struct sqlite_exporter *sqlite, bool keep)
{
    struct table *tables[] = {&sqlite->threads, &sqlite->slices, &sqlite->waits, &sqlite->causes,
                              &sqlite->notes};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (keep && tables[i]->pending) {
            sqlite3_stmt *insert = prepare_insert(sqlite, tables[i]);
            insert_pending(sqlite, tables[i], insert);
            sqlite3_finalize(insert);
        }
        drop_pending(tables[i]);
        sqlite3_finalize(tables[i]->full_batch);
        tables[i]->full_batch = NULL;
    }
}

static bool sqlite_finish(struct exporter *exporter, struct export_caveats *caveats,
                          struct error *error)
{
    struct sqlite_exporter *sqlite = (struct sqlite_exporter *)exporter;
    tables_finish(sqlite->view);
    add_facts(sqlite);
    add_notes(sqlite);
    end_tables(sqlite, true);
    if (exporter->failed ||
        !check(sqlite, sqlite3_exec(sqlite->database, indexes, NULL, NULL, NULL)) ||
        !check(sqlite, sqlite3_close(sqlite->database))) {
        *error = sqlite->failure;
        return false;
    }
    sqlite->database = NULL;
    caveats->sampled_waits = tables_sampled_waits(sqlite->view);
    return true;
}

static void sqlite_close(struct exporter *exporter)
{
    struct sqlite_exporter *sqlite = (struct sqlite_exporter *)exporter;
    end_tables(sqlite, false);
    sqlite3_close(sqlite->database);
    tables_free(sqlite->view);
    info_view_free(sqlite->info);
    free(sqlite);
}

struct exporter *sqlite_exporter_new(const struct export_job *job, struct error *error)
{
    const char *path = output_file_library_path(job->file, error);
    if (!path)
        return NULL;
    struct sqlite_exporter *sqlite = xcalloc(1, sizeof *sqlite);
    sqlite->exporter = (struct exporter){sqlite_finish, sqlite_close, false};
    sqlite->engine = job->engine;
    sqlite->threads.name = "threads";
    sqlite->slices.name = "slices";
    sqlite->waits.name = "waits";
    sqlite->causes.name = "causes";
    sqlite->notes.name = "notes";
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (!check(sqlite, sqlite3_open_v2(path, &sqlite->database, flags, NULL)) ||
        !check(sqlite, sqlite3_exec(sqlite->database, schema, NULL, NULL, NULL))) {
        *error = sqlite->failure;
        sqlite_close(&sqlite->exporter);
        return NULL;
    }
    sqlite->info = info_view_new(job->engine);
    sqlite->view =
        tables_new(job->engine, (struct tables_sink){sqlite, on_life, on_slice, on_wait});
    return &sqlite->exporter;
}
