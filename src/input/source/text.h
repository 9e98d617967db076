/* Pieces of a user's text, and the lines that they lie on. */
#ifndef PGW_INPUT_SOURCE_TEXT_H
#define PGW_INPUT_SOURCE_TEXT_H

#include "base/common.h"

#include <iconv.h>

#define PGW_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Borrowed, and not ended by NUL. */
typedef struct pgw_span {
    const char *text;
    size_t length;
} pgw_span;

static inline pgw_span span_of(const char *text)
{
    return (pgw_span){text, strlen(text)};
}

static inline pgw_span span_between(const char *begin, const char *end)
{
    return (pgw_span){begin, (size_t)(end - begin)};
}

static inline const char *span_end(pgw_span span)
{
    return span.text + span.length;
}

static inline bool span_starts_with(pgw_span span, pgw_span prefix)
{
    return span.length >= prefix.length && memcmp(span.text, prefix.text, prefix.length) == 0;
}

static inline bool span_equals(pgw_span a, pgw_span b)
{
    return a.length == b.length && span_starts_with(a, b);
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_space_or_tab(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline pgw_span span_after(pgw_span span, size_t length)
{
    return (pgw_span){span.text + length, span.length - length};
}

static inline pgw_span span_trimmed(pgw_span span)
{
    while (span.length && is_space_or_tab(span.text[0]))
        span = span_after(span, 1);
    while (span.length && is_space_or_tab(span.text[span.length - 1]))
        span.length--;
    return span;
}

/* Moves past `prefix`, if the span begins with it. */
static inline bool span_take(pgw_span *span, const char *prefix)
{
    if (!span_starts_with(*span, span_of(prefix)))
        return false;
    *span = span_after(*span, strlen(prefix));
    return true;
}

/* The same in any case, for a `word` of small ASCII letters. */
static inline bool span_take_word(pgw_span *span, const char *word)
{
    size_t length = 0;

    for (; word[length]; length++)
        if (length == span->length || (span->text[length] | ('a' - 'A')) != word[length])
            return false;
    *span = span_after(*span, length);
    return true;
}

/* Takes the first line, and gives it without its end. CRLF is one end. */
pgw_span pgw_take_line(pgw_span *text);

/* Reads a run of digits and returns where it ends. The value saturates at UINT64_MAX. */
const char *pgw_parse_digits(const char *text, const char *end, uint64_t *value);

/* LF, CRLF and a lone CR each end one line. */
uint64_t pgw_count_lines(pgw_span text);

/* The length up to the last line end, not counting a final CR, which may be half of a CRLF. */
size_t pgw_whole_lines(pgw_span text);

/* Whether the text is UTF-8 without a NUL. */
bool pgw_is_utf8(pgw_span text);

/* Orders UTF-8 text of any script without regard to case, whatever the program's locale. */
int pgw_compare_caseless(pgw_span a, pgw_span b);

#define PGW_QUOTED_BYTES 48

typedef struct pgw_quoted {
    char text[PGW_QUOTED_BYTES + 16];
} pgw_quoted;

/* For messages: in quotes, cut short, and with whatever a terminal might obey escaped. */
pgw_quoted pgw_quote(pgw_span text);

/* The shortest text that reads as the value, with a decimal point whatever the locale. */
pgw_quoted pgw_format_number(double value);
pgw_quoted pgw_format_float(float value);

/* Spells short text as the converter "ASCII//TRANSLIT" does. Text that it cannot spell stays. */
pgw_span pgw_in_ascii(iconv_t converter, pgw_span text, pgw_quoted *room);

#endif
