#include "source/tracepoint/tracepoints.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/idmap.h"

#define FORMAT_SIZE_LIMIT ((size_t)64 << 10)

/* A field whose name starts with '?' may be missing. */
struct known_tracepoint {
    const char *system, *name_pattern;
    enum tracepoint_kind kind;
    enum event_type event_type;
    unsigned wanted_by; /* enum source_want */
    const char *fields[FIELD_ROLES];
};

#define WAKE_FIELDS                                                                                \
    {                                                                                              \
        [FIELD_TID] = "pid", [FIELD_COMM] = "?comm", [FIELD_PRIO] = "?prio",                       \
        [FIELD_CPU] = "?target_cpu", [FIELD_VALUE] = "?success"                                    \
    }

/* clang-format off */
static const struct known_tracepoint known_tracepoints[] = {
    {"sched", "sched_switch", TRACEPOINT_SWITCH, EVENT_SWITCH, 0,
     {[FIELD_TID] = "prev_pid", [FIELD_COMM] = "prev_comm", [FIELD_PRIO] = "prev_prio",
      [FIELD_OTHER_TID] = "next_pid", [FIELD_OTHER_COMM] = "next_comm",
      [FIELD_OTHER_PRIO] = "next_prio", [FIELD_VALUE] = "prev_state"}},
    {"sched", "sched_waking", TRACEPOINT_WAKE, EVENT_WAKING, 0, WAKE_FIELDS},
    {"sched", "sched_wakeup", TRACEPOINT_WAKE, EVENT_WAKEUP, 0, WAKE_FIELDS},
    {"sched", "sched_wakeup_new", TRACEPOINT_WAKE, EVENT_WAKEUP_NEW, 0, WAKE_FIELDS},
    {"sched", "sched_migrate_task", TRACEPOINT_MIGRATE, EVENT_MIGRATE, 0,
     {[FIELD_TID] = "pid", [FIELD_COMM] = "?comm", [FIELD_CPU] = "dest_cpu",
      [FIELD_OTHER_CPU] = "?orig_cpu"}},
    {"sched", "sched_process_fork", TRACEPOINT_FORK, EVENT_FORK, 0,
     {[FIELD_TID] = "child_pid", [FIELD_COMM] = "?child_comm", [FIELD_OTHER_TID] = "parent_pid"}},
    {"task", "task_newtask", TRACEPOINT_NEW_TASK, EVENT_FORK, 0,
     {[FIELD_TID] = "pid", [FIELD_COMM] = "?comm", [FIELD_VALUE] = "clone_flags"}},
    {"sched", "sched_process_exec", TRACEPOINT_EXEC, EVENT_EXEC, 0,
     {[FIELD_TID] = "pid", [FIELD_OTHER_TID] = "old_pid"}},
    {"sched", "sched_process_exit", TRACEPOINT_EXIT, EVENT_EXIT, 0, {[FIELD_TID] = "pid"}},
    {"task", "task_rename", TRACEPOINT_RENAME, EVENT_NAME, 0,
     {[FIELD_TID] = "?pid", [FIELD_COMM] = "newcomm"}},
    {"sched", "sched_pi_setprio", TRACEPOINT_BOOST, EVENT_BOOST, 0,
     {[FIELD_TID] = "pid", [FIELD_PRIO] = "oldprio", [FIELD_OTHER_PRIO] = "newprio"}},
    {"irq", "irq_handler_entry", TRACEPOINT_HARDIRQ, EVENT_IRQ_ENTER, WANT_IRQS,
     {[FIELD_VALUE] = "irq", [FIELD_COMM] = "?name"}},
    {"irq", "irq_handler_exit", TRACEPOINT_HARDIRQ, EVENT_IRQ_EXIT, WANT_IRQS,
     {[FIELD_VALUE] = "irq"}},
    {"irq", "softirq_entry", TRACEPOINT_SOFTIRQ, EVENT_IRQ_ENTER, WANT_IRQS,
     {[FIELD_VALUE] = "vec"}},
    {"irq", "softirq_exit", TRACEPOINT_SOFTIRQ, EVENT_IRQ_EXIT, WANT_IRQS, {[FIELD_VALUE] = "vec"}},
    {"irq_vectors", "*_entry", TRACEPOINT_VECTOR, EVENT_IRQ_ENTER, WANT_IRQS, {0}},
    {"irq_vectors", "*_exit", TRACEPOINT_VECTOR, EVENT_IRQ_EXIT, WANT_IRQS, {0}},
    {"ftrace", "kernel_stack", TRACEPOINT_KERNEL_STACK, EVENT_CLOCK, WANT_STACKS,
     {[FIELD_VALUE] = "caller", [FIELD_DEPTH] = "?size"}},
    {"ftrace", "user_stack", TRACEPOINT_USER_STACK, EVENT_CLOCK, WANT_STACKS,
     {[FIELD_VALUE] = "caller", [FIELD_OTHER_TID] = "?tgid"}},
};
/* clang-format on */

static bool number_after(const char *text, const char *label, unsigned long *number)
{
    const char *at = strstr(text, label);
    if (at)
        *number = strtoul(at + strlen(label), NULL, 10);
    return at && *number <= UINT16_MAX;
}

static bool declares(const char *declaration, const char *name)
{
    const char *last_word = strrchr(declaration, ' ');
    size_t length = strlen(name);
    return last_word && strncmp(last_word + 1, name, length) == 0 &&
           (!last_word[1 + length] || last_word[1 + length] == '[');
}

struct field field_find(const char *format, const char *name)
{
    for (const char *at = format; (at = strstr(at, "field:")); at += strcspn(at, "\n")) {
        char line[256];
        snprintf(line, sizeof line, "%.*s", (int)strcspn(at, "\n"), at);
        unsigned long offset, size;
        if (!number_after(line, "offset:", &offset) || !number_after(line, "size:", &size))
            continue;
        line[strcspn(line, ";")] = '\0';
        if (!declares(line, name))
            continue;
        enum field_storage storage = strstr(line, "__data_loc")  ? STORED_AT_OFFSET
                                     : strstr(line, "__rel_loc") ? STORED_AT_DISTANCE
                                                                 : STORED_IN_PLACE;
        return (struct field){(uint16_t)offset, (uint8_t)MIN(size, UINT8_MAX), (uint8_t)storage};
    }
    return (struct field){0};
}

/* The decoder relies on this: it loads a number as 4 bytes, and a name in place as 16. */
static bool fits_role(struct field field, enum field_role role)
{
    if (role == FIELD_FLAGS)
        return field.size == 1;
    if (role == FIELD_COMM || role == FIELD_OTHER_COMM)
        return field.size >= (field.storage == STORED_IN_PLACE ? sizeof(struct comm) : 4);
    return field.size >= 4 && field.storage == STORED_IN_PLACE;
}

static bool lay_out(struct tracepoint *tracepoint, const struct known_tracepoint *known,
                    const char *format)
{
    for (enum field_role role = 0; role < FIELD_ROLES; role++) {
        const char *name = role == FIELD_FLAGS     ? "?common_flags"
                           : role == FIELD_CURRENT ? "common_pid"
                                                   : known->fields[role];
        if (!name)
            continue;
        bool optional = *name == '?';
        struct field field = field_find(format, name + optional);
        /* A stack is as long as its record, whatever size the format gives. */
        if (tracepoint_is_stack(tracepoint) && role == FIELD_VALUE && field.storage) {
            field.size = 0;
        } else if (!fits_role(field, role)) {
            if (optional)
                continue;
            return false;
        }
        tracepoint->fields[role] = field;
        tracepoint->least_size = MAX(tracepoint->least_size, (uint32_t)field.offset + field.size);
    }
    if (known->kind != TRACEPOINT_SWITCH)
        return true;
    const char *print_format = strstr(format, "print fmt:");
    return print_format && task_states_parse(&tracepoint->states, print_format);
}

static const struct known_tracepoint *recognise(const char *system, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_tracepoints); i++)
        if (strcmp(system, known_tracepoints[i].system) == 0 &&
            fnmatch(known_tracepoints[i].name_pattern, name, 0) == 0)
            return &known_tracepoints[i];
    return NULL;
}

static void put(struct tracepoints *tracepoints, size_t id, const struct tracepoint *tracepoint)
{
    while (tracepoints->by_id.count <= id)
        *ARRAY_PUSH(tracepoints->by_id) = NULL;
    if (!tracepoints->by_id.items[id]) {
        tracepoints->by_id.items[id] = xmalloc(sizeof *tracepoint);
        *tracepoints->by_id.items[id] = *tracepoint;
    }
}

/* The part of "softirq_entry" that it shares with "softirq_exit". */
static size_t stem_length(const char *name)
{
    return (size_t)(strrchr(name, '_') - name);
}

void tracepoints_add(struct tracepoints *tracepoints, const char *system, const char *text,
                     size_t size)
{
    static const char label[] = "name: ";
    const char *line_end = memchr(text, '\n', size);
    if (!line_end || strncmp(text, label, MIN(size, sizeof label - 1)) != 0)
        return;
    const char *name = text + sizeof label - 1;
    struct tracepoint tracepoint = {0};
    memcpy(tracepoint.name, name, MIN((size_t)(line_end - name), sizeof tracepoint.name - 1));
    const struct known_tracepoint *known = recognise(system, tracepoint.name);
    if (!known || (known->wanted_by & ~tracepoints->wants))
        return;

    tracepoint.kind = (uint8_t)known->kind;
    tracepoint.event_type = (uint8_t)known->event_type;
    if (known->kind == TRACEPOINT_VECTOR)
        tracepoint.vector_name = comm_from(tracepoint.name, stem_length(tracepoint.name));
    char *format = xstrndup(text, MIN(size, FORMAT_SIZE_LIMIT));
    unsigned long id;
    if (!number_after(format, "\nID:", &id) || !lay_out(&tracepoint, known, format))
        tracepoints->damaged = true;
    /* Some kernels do not say which thread was renamed, and it need not be the current one. */
    else if (known->kind != TRACEPOINT_RENAME || tracepoint.fields[FIELD_TID].storage)
        put(tracepoints, id, &tracepoint);
    free(format);
}

static uint64_t pair_key(const struct tracepoint *irq, enum event_type type)
{
    return hash_bytes(irq->name, stem_length(irq->name)) + type;
}

bool tracepoints_finish(struct tracepoints *tracepoints, struct error *error)
{
    if (tracepoints->damaged)
        return fail(error, "its description of a scheduler or interrupt event is damaged, or "
                           "lacks a field that every known kernel has");
    struct tracepoint **all = tracepoints->by_id.items;
    struct idmap irqs = {0};
    for (size_t id = 0; id < tracepoints->by_id.count; id++)
        if (all[id] && tracepoint_is_irq(all[id]))
            idmap_put(&irqs, pair_key(all[id], all[id]->event_type), tracepoints);
    for (size_t id = 0; id < tracepoints->by_id.count; id++) {
        if (all[id] && tracepoint_is_irq(all[id]) &&
            !(idmap_get(&irqs, pair_key(all[id], EVENT_IRQ_ENTER)) &&
              idmap_get(&irqs, pair_key(all[id], EVENT_IRQ_EXIT)))) {
            free(all[id]);
            all[id] = NULL;
        }
    }
    idmap_free(&irqs, NULL);
    return true;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    for (size_t id = 0; id < tracepoints->by_id.count; id++)
        free(tracepoints->by_id.items[id]);
    free(tracepoints->by_id.items);
}
