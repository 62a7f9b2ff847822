#include <stdlib.h>

#include "base/memory.h"
#include "support/unit.h"
#include "view/sorter.h"
#include "view/spool.h"

#define RECORDS 5000
#define WRITERS 4

static void drain(struct spool *spool, uint64_t *expected)
{
    for (const uint64_t *value; (value = spool_peek(spool)) && *value; spool_pop(spool))
        assert_int_equal(*value, ++*expected);
}

/* Each writer holds a ticket; the first holds its own for long, like a CPU that stays idle. */
TEST(records_filled_in_any_order_come_out_in_order)
{
    for (size_t buffered = 2; buffered <= 64; buffered *= 2) {
        struct spool *spool = spool_new(sizeof(uint64_t), buffered);
        uint64_t tickets[WRITERS], expected = 0;
        for (int i = 0; i < WRITERS; i++)
            tickets[i] = spool_reserve(spool);
        for (int i = WRITERS; i < RECORDS; i++) {
            int writer = rand() % 300 == 0 ? 0 : rand() % 40 == 0 ? 1 : 2 + rand() % 2;
            spool_fill(spool, tickets[writer], &(uint64_t){tickets[writer] + 1});
            drain(spool, &expected);
            tickets[writer] = spool_reserve(spool);
        }
        for (int i = 0; i < WRITERS; i++)
            spool_fill(spool, tickets[i], &(uint64_t){tickets[i] + 1});
        drain(spool, &expected);
        assert_int_equal(expected, RECORDS);
        assert_null(spool_error(spool));
        spool_free(spool);
    }
}

struct pair {
    int key, place;
};

static int by_key(const void *a, const void *b, const void *context)
{
    (void)context;
    return COMPARE(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static struct sorter *filled_sorter(size_t in_memory)
{
    struct sorter *sorter =
        sorter_new(sizeof(struct pair), in_memory * sizeof(struct pair), by_key, NULL);
    for (int i = 0; i < RECORDS; i++)
        sorter_add(sorter, &(struct pair){rand() % 50, i});
    return sorter;
}

TEST(sorting_is_stable_in_memory_and_through_a_file)
{
    const size_t sizes[] = {1, 7, 1000, RECORDS - 1, RECORDS};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct sorter *sorter = filled_sorter(sizes[i]);
        struct pair last = {-1, 0};
        int count = 0;
        for (const struct pair *pair; (pair = sorter_next(sorter)); last = *pair, count++)
            assert_true(pair->key > last.key ||
                        (pair->key == last.key && pair->place > last.place));
        assert_int_equal(count, RECORDS);
        assert_null(sorter_next(sorter));
        sorter_free(sorter);
    }
}

TEST(a_missing_temporary_folder_is_an_error)
{
    setenv("TMPDIR", "/nonexistent", 1);
    struct sorter *sorter = filled_sorter(100);
    assert_null(sorter_next(sorter));
    assert_non_null(sorter_error(sorter));
    sorter_free(sorter);

    struct spool *spool = spool_new(sizeof(uint64_t), 4);
    for (int i = 0; i < 10; i++)
        spool_reserve(spool);
    assert_null(spool_peek(spool));
    assert_non_null(spool_error(spool));
    spool_free(spool);
    unsetenv("TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_filled_in_any_order_come_out_in_order),
        cmocka_unit_test(sorting_is_stable_in_memory_and_through_a_file),
        cmocka_unit_test(a_missing_temporary_folder_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
