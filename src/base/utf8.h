/* Reading UTF-8. */
#ifndef PGW_BASE_UTF8_H
#define PGW_BASE_UTF8_H

#include "base/common.h"

/* The length of the character at `text`, or 0 if it is not well-formed UTF-8. */
static inline size_t pgw_decode_utf8(const char *text, const char *end, uint32_t *code)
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

#endif
