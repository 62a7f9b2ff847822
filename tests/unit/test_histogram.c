#include "support/unit.h"

#include "base/units.h"
#include "trace/histogram.h"

TEST(every_bucket_holds_its_own_edges)
{
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        uint64_t low_ns = bucket_low_ns(bucket), high_ns = bucket_low_ns(bucket + 1);
        if (low_ns == high_ns)
            continue;
        assert_int_equal(bucket_of(low_ns), bucket);
        assert_int_equal(bucket_of(high_ns - 1), bucket);
    }
    assert_int_equal(bucket_of(UINT64_MAX), BUCKET_COUNT - 1);
}

TEST(powers_of_two_in_both_units_are_edges)
{
    for (int power = 0; power < 26; power++) {
        assert_int_equal(bucket_low_ns(bucket_of(NS_PER_US << power)), NS_PER_US << power);
        assert_int_equal(bucket_low_ns(bucket_of(NS_PER_MS << power)), NS_PER_MS << power);
    }
}

TEST(percentiles_are_within_three_percent_at_any_size)
{
    static const int per_mille[] = {500, 900, 990, 999};
    for (int64_t count = 1; count < 200000; count = count * 3 + 1) {
        struct histogram halves[2] = {{0}}, whole = {0};
        for (int64_t i = 1; i <= count; i++)
            histogram_add(&halves[i % 2], i * i * 7);
        for (int i = 0; i < 2; i++) {
            histogram_merge(&whole, &halves[i]);
            histogram_free(&halves[i]);
        }
        for (int i = 0; i < 4; i++) {
            int64_t rank = (count * per_mille[i] + 999) / 1000, true_ns = rank * rank * 7;
            assert_in_range(histogram_percentile_ns(&whole, per_mille[i] / 1000.0),
                            true_ns * 97 / 100, true_ns * 103 / 100);
        }
        assert_int_equal(whole.count, count);
        assert_int_equal(whole.max_ns, count * count * 7);
        histogram_free(&whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bucket_holds_its_own_edges),
        cmocka_unit_test(powers_of_two_in_both_units_are_edges),
        cmocka_unit_test(percentiles_are_within_three_percent_at_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
