/* The tokens of LIBSVM text, which finishes with a line end, as pgw_source_peek gives it. */
#ifndef PGW_INPUT_LIBSVM_TOKENS_H
#define PGW_INPUT_LIBSVM_TOKENS_H

#include "input/source/text.h"

static inline bool ends_token(char c)
{
    return is_space_or_tab(c) || is_line_end(c) || c == '#';
}

/* Moves to the line's next token, if it has one. */
static inline bool find_token(const char **at)
{
    while (is_space_or_tab(**at))
        ++*at;
    return !ends_token(**at);
}

/* Takes the line's next token, which is empty if there is none. */
static inline pgw_span take_token(const char **at)
{
    find_token(at);

    const char *begin = *at;

    while (!ends_token(**at))
        ++*at;
    return span_between(begin, *at);
}

static inline void skip_line(const char **at)
{
    while (!is_line_end(*(*at)++))
        continue;
}

static inline bool is_qid(pgw_span token)
{
    return span_starts_with(token, span_of("qid:"));
}

/* The value's first byte if the text begins with `index:`, or NULL. */
static inline const char *parse_index(const char *text, const char *end, uint64_t *index)
{
    const char *colon = pgw_parse_digits(text, end, index);

    return colon > text && colon < end && *colon == ':' ? colon + 1 : NULL;
}

#endif
