#include "numbers.h"

#include <charconv>
#include <cmath>

char *decimal_float(char *text, float value)
{
    return std::to_chars(text, text + DECIMAL_BYTES - 1, value).ptr;
}

template <typename Number> static void emit(pgw_emitter *json, const char *key, Number value)
{
    char text[DECIMAL_BYTES];

    *std::to_chars(text, text + DECIMAL_BYTES - 1, value).ptr = '\0';
    fputs_unlocked(std::isfinite(value) ? text : "null", pgw_emit_start(json, key));
}

void emit_integer(pgw_emitter *json, const char *key, uint64_t value)
{
    emit(json, key, value);
}

void emit_float(pgw_emitter *json, const char *key, float value)
{
    emit(json, key, value);
}

void emit_double(pgw_emitter *json, const char *key, double value)
{
    emit(json, key, value);
}

void emit_bool(pgw_emitter *json, const char *key, bool value)
{
    pgw_emit(json, key, value ? "true" : "false");
}
