#include "decimal.h"

#include <charconv>

char *decimal_float(char *text, float value)
{
    return std::to_chars(text, text + DECIMAL_BYTES - 1, value).ptr;
}

char *decimal_double(char *text, double value)
{
    return std::to_chars(text, text + DECIMAL_BYTES - 1, value).ptr;
}
