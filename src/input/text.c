#include "input/text.h"

#include <stdio.h>

const char *pgw_parse_digits(const char *text, const char *end, uint64_t *value)
{
    uint64_t sum = 0;

    for (; text < end && is_digit(*text); text++)
        sum = sum < UINT64_MAX / 10 ? sum * 10 + (uint64_t)(*text - '0') : UINT64_MAX;
    *value = sum;
    return text;
}

uint64_t pgw_count_lines(pgw_span text)
{
    const char *bytes = text.text;
    uint64_t lines = 0;

    if (text.length == 0)
        return 0;
    /* Sums of one byte keep the vector lanes narrow. */
    for (size_t at = 0; at < text.length - 1;) {
        size_t stop = MIN(at + 240, text.length - 1);
        uint8_t sum = 0;

        for (; at < stop; at++)
            sum += (bytes[at] == '\n') | ((bytes[at] == '\r') & (bytes[at + 1] != '\n'));
        lines += sum;
    }
    return lines + is_line_end(bytes[text.length - 1]);
}

size_t pgw_whole_lines(pgw_span text)
{
    size_t length = text.length;

    if (length && text.text[length - 1] == '\r')
        length--;
    while (length && !is_line_end(text.text[length - 1]))
        length--;
    return length;
}

/* The length of the character at `text`, or 0 if it is not well-formed UTF-8. */
static size_t decode(const char *text, const char *end, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)*text;
    size_t length = 8 - bit_length((uint8_t)~lead);

    *code = lead & (0x7FU >> length);
    if (length == 0)
        return 1;
    if (length == 1 || length > 4 || length > (size_t)(end - text))
        return 0;
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | ((uint8_t)text[i] & 0x3F);
    }
    if (*code < least[length] || *code > 0x10FFFF || (*code >= 0xD800 && *code <= 0xDFFF))
        return 0;
    return length;
}

bool pgw_is_utf8(pgw_span text)
{
    for (const char *at = text.text; at < span_end(text);) {
        uint32_t code;
        size_t length = decode(at, span_end(text), &code);

        if (length == 0 || code == 0)
            return false;
        at += length;
    }
    return true;
}

pgw_quoted pgw_quote(pgw_span text)
{
    pgw_quoted quoted = {"\""};
    const char *at = text.text;
    size_t used = 1;

    while (at < span_end(text) && used <= PGW_QUOTED_BYTES) {
        uint32_t code;
        size_t length = decode(at, span_end(text), &code);

        if (*at == '\t') {
            used += (size_t)snprintf(quoted.text + used, sizeof quoted.text - used, "\\t");
            at++;
        } else if (length == 0 || code < 0x20 || (code >= 0x7F && code < 0xA0)) {
            used += (size_t)snprintf(quoted.text + used, sizeof quoted.text - used, "\\x%02x",
                                     (uint8_t)*at++);
        } else {
            memcpy(quoted.text + used, at, length);
            used += length;
            at += length;
        }
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, at < span_end(text) ? "...\"" : "\"");
    return quoted;
}
