#include "view/diff.h"

/* Doubling from 10 us to 20 us a second is noise, not growth. */
#define LEAST_GROWN_RATE_NS NS_PER_MS

struct member {
    const struct profile_group *group;
    const char *cgroup;
    enum side side;
};

int64_t per_second(int64_t amount, int64_t span_ns)
{
    double rate = (double)amount * NS_PER_S / (double)MAX(span_ns, 1) + 0.5;
    return rate < (double)TIME_MAX ? (int64_t)rate : TIME_MAX;
}

static int by_name(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = strcmp(a->group->name, b->group->name);
    return order ? order : strcmp(a->cgroup ? a->cgroup : "", b->cgroup ? b->cgroup : "");
}

/* A restarted container or a new session has another cgroup. One of a name on each side is a match.
 */
static void match_moved(struct member *members, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && !strcmp(members[first].group->name, members[end].group->name);)
            end++;
        if (end - first == 2 && members[first].side != members[first + 1].side)
            members[first].cgroup = members[first + 1].cgroup =
                members[first + (members[first].side == BEFORE)].cgroup;
    }
}

static void add_member(struct diff *diff, struct diff_pair *pair, const struct member *member)
{
    struct profile_group *side = &pair->sides[member->side];
    const struct profile_group *group = member->group;
    if (!side->threads)
        *side = (struct profile_group){.name = group->name,
                                       .cgroup = group->cgroup,
                                       .policy = group->policy,
                                       .prio = group->prio,
                                       .allowed_cpus = group->allowed_cpus,
                                       .quota = group->quota};
    profile_group_merge(side, group);
    pair->rate_ns[member->side] = per_second(side->waits.total_ns, diff->span_ns[member->side]);
}

static int largest_change_first(const void *left, const void *right)
{
    const struct diff_pair *a = left, *b = right;
    if (diff_pair_matched(a) != diff_pair_matched(b))
        return COMPARE(diff_pair_matched(b), diff_pair_matched(a));
    int64_t a_change_ns = llabs(a->rate_ns[AFTER] - a->rate_ns[BEFORE]),
            b_change_ns = llabs(b->rate_ns[AFTER] - b->rate_ns[BEFORE]);
    if (a_change_ns != b_change_ns)
        return COMPARE(b_change_ns, a_change_ns);
    return a->rate_ns[AFTER] != b->rate_ns[AFTER] ? COMPARE(b->rate_ns[AFTER], a->rate_ns[AFTER])
                                                  : strcmp(a->name, b->name);
}

static void free_pair(struct diff_pair *pair)
{
    profile_group_free(&pair->sides[BEFORE]);
    profile_group_free(&pair->sides[AFTER]);
}

static void drop_pairs_without_waits(struct diff *diff)
{
    size_t kept = 0;
    for (size_t i = 0; i < diff->pairs.count; i++) {
        struct diff_pair *pair = &diff->pairs.items[i];
        if (pair->sides[BEFORE].waits.count || pair->sides[AFTER].waits.count)
            diff->pairs.items[kept++] = *pair;
        else
            free_pair(pair);
    }
    diff->pairs.count = kept;
}

struct diff diff_profiles(const struct profile profiles[2])
{
    struct diff diff = {{profiles[BEFORE].span_ns, profiles[AFTER].span_ns}, {0}};
    bool by_cgroup = profiles[BEFORE].has_cgroups && profiles[AFTER].has_cgroups;
    ARRAY(struct member) members = {0};
    for (enum side side = BEFORE; side <= AFTER; side++)
        for (size_t i = 0; i < profiles[side].group_count; i++) {
            const struct profile_group *group = profiles[side].groups[i];
            *ARRAY_PUSH(members) = (struct member){group, by_cgroup ? group->cgroup : NULL, side};
        }
    ARRAY_SORT(members, by_name);
    match_moved(members.items, members.count);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        if (!i || by_name(member - 1, member) != 0)
            *ARRAY_PUSH(diff.pairs) =
                (struct diff_pair){.name = member->group->name, .cgroup = member->cgroup};
        add_member(&diff, &diff.pairs.items[diff.pairs.count - 1], member);
    }
    free(members.items);
    drop_pairs_without_waits(&diff);
    ARRAY_SORT(diff.pairs, largest_change_first);
    return diff;
}

void diff_test_limits(const struct diff *diff, struct limits *limits)
{
    for (size_t i = 0; i < diff->pairs.count; i++) {
        const struct diff_pair *pair = &diff->pairs.items[i];
        struct task_id task = TASK_UNKNOWN;
        task.named = true;
        task.comm = comm_from(pair->name, sizeof task.comm);
        limits_test_waits(limits, &pair->sides[AFTER].waits, &task);
        limits_test(limits, METRIC_SHARE,
                    share_in_percent_units(pair->rate_ns[AFTER], NS_PER_S) /
                        (int64_t)MAX(pair->sides[AFTER].threads, 1),
                    &task);
        if (diff_pair_matched(pair) && pair->rate_ns[AFTER] >= LEAST_GROWN_RATE_NS)
            limits_test(limits, METRIC_GROWTH,
                        share_in_percent_units(pair->rate_ns[AFTER] - pair->rate_ns[BEFORE],
                                               pair->rate_ns[BEFORE]),
                        &task);
    }
}

void diff_free(struct diff *diff)
{
    for (size_t i = 0; i < diff->pairs.count; i++)
        free_pair(&diff->pairs.items[i]);
    free(diff->pairs.items);
}
