/* The one writer of JSON: for model files, the trace and the command. */
#include "base/utf8.h"

#include <stdarg.h>

FILE *pgw_emit_start(pgw_emitter *json, const char *key)
{
    if (json->comma)
        putc_unlocked(',', json->file);
    if (key)
        fprintf(json->file, "\"%s\":", key);
    json->comma = true;
    return json->file;
}

void pgw_emit(pgw_emitter *json, const char *key, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(pgw_emit_start(json, key), format, arguments);
    va_end(arguments);
}

void pgw_emit_open(pgw_emitter *json, const char *key, char bracket)
{
    putc_unlocked(bracket, pgw_emit_start(json, key));
    json->depth++;
    json->comma = false;
}

void pgw_emit_close(pgw_emitter *json, char bracket)
{
    putc_unlocked(bracket, json->file);
    json->comma = true;
    if (--json->depth == 0)
        putc_unlocked('\n', json->file);
}

void pgw_emit_line(pgw_emitter *json)
{
    putc_unlocked('\n', pgw_emit_start(json, NULL));
    json->comma = false;
}

static bool is_utf8(const char *text)
{
    const char *end = text + strlen(text);
    uint32_t code;

    for (size_t length = 1; text < end && length; text += length)
        length = pgw_decode_utf8(text, end, &code);
    return text == end;
}

bool pgw_emit_text(pgw_emitter *json, const char *key, const char *text)
{
    FILE *file = pgw_emit_start(json, key);

    if (!text || !is_utf8(text)) {
        fputs("null", file);
        return false;
    }
    putc_unlocked('"', file);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fprintf(file, "\\%c", *text);
        else if (*text == '\n' || *text == '\r' || *text == '\t')
            fputs(*text == '\n' ? "\\n" : *text == '\r' ? "\\r" : "\\t", file);
        else if ((uint8_t)*text < ' ')
            fprintf(file, "\\u%04X", *text);
        else
            putc_unlocked(*text, file);
    }
    putc_unlocked('"', file);
    return true;
}
