#include "render/aligned.h"

/* clang-format off */
#define TEN(p) p "0" p "1" p "2" p "3" p "4" p "5" p "6" p "7" p "8" p "9"
#define NINETY(p) TEN(p "1") TEN(p "2") TEN(p "3") TEN(p "4") TEN(p "5") TEN(p "6") TEN(p "7") TEN(p "8") TEN(p "9")
#define HUNDRED(p) TEN(p "0") NINETY(p)
#define FROM_100 HUNDRED("1") HUNDRED("2") HUNDRED("3") HUNDRED("4") HUNDRED("5") HUNDRED("6") HUNDRED("7") HUNDRED("8") HUNDRED("9")

const char zero_padded_triples[] = HUNDRED("0") FROM_100;
const char space_padded_triples[] = TEN("  ") NINETY(" ") FROM_100;
