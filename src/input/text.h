/* Pieces of a user's text, and the lines that they lie on. */
#ifndef PGW_INPUT_TEXT_H
#define PGW_INPUT_TEXT_H

#include "base/common.h"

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

/* Reads a run of digits and returns where it ends. The value saturates at UINT64_MAX. */
const char *pgw_parse_digits(const char *text, const char *end, uint64_t *value);

/* LF, CRLF and a lone CR each end one line. */
uint64_t pgw_count_lines(pgw_span text);

/* The length up to the last line end, not counting a final CR, which may be half of a CRLF. */
size_t pgw_whole_lines(pgw_span text);

/* Whether the text is UTF-8 without a NUL. */
bool pgw_is_utf8(pgw_span text);

#define PGW_QUOTED_BYTES 48

typedef struct pgw_quoted {
    char text[PGW_QUOTED_BYTES + 16];
} pgw_quoted;

/* For messages: in quotes, cut short, and with whatever a terminal might obey escaped. */
pgw_quoted pgw_quote(pgw_span text);

#endif
