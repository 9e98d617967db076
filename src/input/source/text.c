#include "input/source/text.h"

#include "base/utf8.h"

#include "base/fork.h"

#include <float.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <wctype.h>

static locale_t neutral; /* lives as long as the process */

static void make_neutral_locale(void)
{
    pgw_hold_forks(); /* glibc does not reset the lock on locales in a child */
    neutral = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!neutral)
        neutral = newlocale(LC_CTYPE_MASK, "C", NULL);
    pgw_allow_forks();
}

/* Has the C locale's numbers, and Unicode's letters. */
static locale_t neutral_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_neutral_locale);
    return neutral;
}

pgw_span pgw_take_line(pgw_span *text)
{
    pgw_span line = {text->text, 0};

    while (line.length < text->length && !is_line_end(line.text[line.length]))
        line.length++;
    *text = span_after(*text, line.length);
    span_take(text, "\r");
    span_take(text, "\n");
    return line;
}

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

bool pgw_is_utf8(pgw_span text)
{
    for (const char *at = text.text; at < span_end(text);) {
        uint32_t code;
        size_t length = pgw_decode_utf8(at, span_end(text), &code);

        if (length == 0 || code == 0)
            return false;
        at += length;
    }
    return true;
}

/* Takes a character, and gives the one that stands for all its cases. A stray byte is itself. */
static uint32_t take_folded(pgw_span *text)
{
    uint8_t byte = (uint8_t)text->text[0];
    uint32_t code;
    size_t length = pgw_decode_utf8(text->text, span_end(*text), &code);

    *text = span_after(*text, MAX(length, 1));
    if (length == 0)
        return UINT32_MAX - byte;
    if (length == 1)
        return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
    /* By way of the capital, which the two forms of sigma share. */
    return towlower_l(towupper_l(code, neutral_locale()), neutral_locale());
}

int pgw_compare_caseless(pgw_span a, pgw_span b)
{
    while (a.length && b.length) {
        uint32_t left = take_folded(&a);
        uint32_t right = take_folded(&b);

        if (left != right)
            return left < right ? -1 : 1;
    }
    return (a.length > 0) - (b.length > 0);
}

pgw_span pgw_in_ascii(iconv_t converter, pgw_span text, pgw_quoted *room)
{
    char *in = (char *)text.text;
    char *out = room->text;
    size_t in_left = text.length;
    size_t out_left = sizeof room->text;
    locale_t before = uselocale(neutral_locale()); /* which has the table of spellings */
    bool done = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    pgw_span ascii = span_between(room->text, out);

    uselocale(before);
    return done && !memchr(ascii.text, '?', ascii.length) ? ascii : text;
}

/* `digits` are enough for most numbers, and at most three more for all. */
static pgw_quoted format_shortest(double value, int digits, bool is_single)
{
    locale_t before = uselocale(neutral_locale());
    pgw_quoted number;

    for (int most = digits + 3; digits <= most; digits++) {
        snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        if ((is_single ? strtof(number.text, NULL) : strtod(number.text, NULL)) == value)
            break;
    }
    uselocale(before);
    return number;
}

pgw_quoted pgw_format_number(double value)
{
    return format_shortest(value, DBL_DIG, false);
}

pgw_quoted pgw_format_float(float value)
{
    return format_shortest(value, FLT_DIG, true);
}

pgw_quoted pgw_quote(pgw_span text)
{
    pgw_quoted quoted = {"\""};
    const char *at = text.text;
    size_t used = 1;

    while (at < span_end(text) && used <= PGW_QUOTED_BYTES) {
        uint32_t code;
        size_t length = pgw_decode_utf8(at, span_end(text), &code);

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
