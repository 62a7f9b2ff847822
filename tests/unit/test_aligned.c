#include <stdio.h>

#include "render/aligned.h"
#include "support/unit.h"

static void check(long long value, int decimals, int width)
{
    long long unit = decimals == 6 ? 1000000 : decimals ? 1000 : 1;
    char number[48];
    snprintf(number, sizeof number, decimals ? "%lld.%0*lld" : "%lld", value / unit, decimals,
             value % unit);
    char *expected = xformat("|%*s", width, number);
    struct out *out = out_to_memory();
    out_char(out, '|');
    out_aligned(out, value, decimals, width);
    char *text = out_take_text(out);
    assert_string_equal(text, expected);
    free(text);
    free(expected);
}

TEST(agrees_with_printf_at_every_length_and_width)
{
    for (int decimals = 0; decimals <= 6; decimals += 3)
        for (int width = 1; width <= ALIGNED_WIDTH_LIMIT + 1; width++)
            for (long long power = 1; power < INT64_MAX / 10; power *= 10) {
                check(power - 1, decimals, width);
                check(power, decimals, width);
            }
    for (long long value = 0; value < 2000; value++)
        check(value, 0, 7);
    check(-1, 0, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_printf_at_every_length_and_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
