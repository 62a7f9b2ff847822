#include "source/tracepoint/states.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define MOST_NESTING 32

/* The masks are C expressions, left as the preprocessor expanded them. */
struct expression {
    const char *at;
    unsigned nesting;
    bool failed;
};

/* The loosest first. */
static const char *const operators[] = {"|", "&", "<<", "+", "-"};
static const unsigned bindings[] = {1, 2, 3, 4, 4};

static bool accept(struct expression *expression, const char *token)
{
    expression->at += strspn(expression->at, " ");
    if (strncmp(expression->at, token, strlen(token)) != 0)
        return false;
    expression->at += strlen(token);
    return true;
}

static uint64_t evaluate(struct expression *expression, unsigned least_binding);

static uint64_t operand(struct expression *expression)
{
    if (expression->nesting < MOST_NESTING && accept(expression, "(")) {
        expression->nesting++;
        uint64_t value = evaluate(expression, 0);
        expression->nesting--;
        expression->failed |= !accept(expression, ")");
        return value;
    }
    expression->failed |= !isdigit((unsigned char)*expression->at);
    char *end;
    uint64_t value = strtoull(expression->at, &end, 0);
    expression->at = end + strspn(end, "uUlL");
    return value;
}

static uint64_t apply(char symbol, uint64_t left, uint64_t right)
{
    switch (symbol) {
    case '|':
        return left | right;
    case '&':
        return left & right;
    case '<':
        return right < 64 ? left << right : 0;
    case '+':
        return left + right;
    default:
        return left - right;
    }
}

static uint64_t evaluate(struct expression *expression, unsigned least_binding)
{
    uint64_t value = operand(expression);
    for (size_t i = 0; i < COUNT_OF(operators) && !expression->failed;) {
        if (bindings[i] >= least_binding && accept(expression, operators[i])) {
            value = apply(*operators[i], value, evaluate(expression, bindings[i] + 1));
            i = 0;
        } else {
            i++;
        }
    }
    return value;
}

/* From `REC->prev_state & MASK ? "+" : ""`. */
static uint32_t preempted_bit(const char *print_format, uint32_t highest_state)
{
    const char *plus = strstr(print_format, "\"+\"");
    if (!plus)
        return 0;
    const char *test = plus;
    while (test > print_format && *test != '&')
        test--;
    struct expression mask = {.at = test + 1};
    uint64_t bit = evaluate(&mask, 0);
    /* Where the kernel left a name unexpanded, it stands for the bit after the last state. */
    return mask.failed ? highest_state << 1 : (uint32_t)bit;
}

bool task_states_parse(struct task_states *states, const char *print_format)
{
    *states = (struct task_states){.letters[32] = 'R'};
    uint32_t highest = 0;
    for (const char *at = print_format; (at = strchr(at, '{'));) {
        struct expression pair = {.at = at + 1};
        uint32_t bit = (uint32_t)evaluate(&pair, 0);
        bool parsed = !pair.failed && accept(&pair, ",") && accept(&pair, "\"");
        at = pair.at;
        if (!parsed || !bit || !isalpha((unsigned char)*at))
            continue;
        states->letters[__builtin_ctz(bit)] = *at;
        if (*at == 'N')
            states->no_load = bit;
        highest = MAX(highest, bit);
    }
    states->preempted = preempted_bit(print_format, highest);
    return highest != 0;
}
