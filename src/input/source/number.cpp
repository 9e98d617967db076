#include "input/source/number.h"

#include <fast_float/fast_float.h>

__attribute__((flatten)) const char *pgw_parse_float(const char *text, const char *end,
                                                     float *value)
{
    static const float signs[] = {1, -1};

    if (text == end)
        return nullptr;

    /* fast_float refuses a plus and branches on a minus, which is a coin toss in most data. */
    const int negative = static_cast<int>(*text == '-');
    text += negative | static_cast<int>(*text == '+');
    if (text == end || *text == '-')
        return nullptr;

    const auto result = fast_float::from_chars(text, end, *value);
    if (result.ec == std::errc::invalid_argument)
        return nullptr;
    *value *= signs[negative];
    return result.ptr;
}

double pgw_parse_double(const char *text, const char *end)
{
    double value = 0;

    fast_float::from_chars(text + static_cast<int>(*text == '+'), end, value);
    return value;
}
