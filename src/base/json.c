#include "base/json.h"

#include "base/utf8.h"

#include <pagewood/plumbing.h>

const char *pgw_json_escape(char byte, char room[PGW_JSON_ESCAPE_BYTES])
{
    switch (byte) {
    case '"':
        return "\\\"";
    case '\\':
        return "\\\\";
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    default:
        room[0] = byte;
        room[1] = '\0';
        if ((uint8_t)byte < ' ')
            snprintf(room, PGW_JSON_ESCAPE_BYTES, "\\u%04X", (uint8_t)byte);
        return room;
    }
}

static bool is_utf8(const char *text)
{
    const char *end = text + strlen(text);
    uint32_t code;

    for (size_t length = 1; text < end && length; text += length)
        length = pgw_decode_utf8(text, end, &code);
    return text == end;
}

bool pgw_json_write_string(FILE *file, const char *text)
{
    char room[PGW_JSON_ESCAPE_BYTES];

    if (!text || !is_utf8(text)) {
        fputs("null", file);
        return false;
    }
    putc_unlocked('"', file);
    for (; *text; text++)
        for (const char *at = pgw_json_escape(*text, room); *at; at++)
            putc_unlocked(*at, file);
    putc_unlocked('"', file);
    return true;
}
