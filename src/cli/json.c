#include "json.h"

#include "decimal.h"

#include <inttypes.h>
#include <math.h>
#include <pagewood/plumbing.h>

static void begin_value(json_writer *json, const char *key)
{
    if (json->comma)
        putc_unlocked(',', json->file);
    if (key)
        fprintf(json->file, "\"%s\":", key);
    json->comma = true;
}

void put_open(json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->file);
    json->depth++;
    json->comma = false;
}

void put_close(json_writer *json, char bracket)
{
    putc_unlocked(bracket, json->file);
    json->comma = true;
    if (--json->depth == 0)
        putc_unlocked('\n', json->file);
}

void put_integer(json_writer *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->file, "%" PRIu64, value);
}

void put_bool(json_writer *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->file);
}

void put_text(json_writer *json, const char *key, const char *text)
{
    begin_value(json, key);
    pgw_json_write_string(json->file, text);
}

static void put_decimal(json_writer *json, const char *key, bool finite, const char *text,
                        const char *end)
{
    begin_value(json, key);
    if (finite)
        fwrite_unlocked(text, 1, (size_t)(end - text), json->file);
    else
        fputs("null", json->file);
}

void put_float(json_writer *json, const char *key, float value)
{
    char text[DECIMAL_BYTES];

    put_decimal(json, key, isfinite(value), text, decimal_float(text, value));
}

void put_double(json_writer *json, const char *key, double value)
{
    char text[DECIMAL_BYTES];

    put_decimal(json, key, isfinite(value), text, decimal_double(text, value));
}

void put_kinds(json_writer *json, const char *key, const uint64_t *counts)
{
    put_open(json, key, '{');
    put_integer(json, "sparse", counts[PGW_KIND_SPARSE]);
    put_integer(json, "ghist", counts[PGW_KIND_GHIST]);
    put_integer(json, "columns", counts[PGW_KIND_COLUMNS]);
    put_integer(json, "ellpack", counts[PGW_KIND_ELLPACK]);
    put_integer(json, "metadata", counts[PGW_KIND_METADATA]);
    put_integer(json, "state", counts[PGW_KIND_STATE]);
    put_close(json, '}');
}
