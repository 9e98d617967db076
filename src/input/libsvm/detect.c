/* Tells LIBSVM text from a table, whose times look like entries. */
#include "input/columns/dates.h"
#include "input/libsvm/tokens.h"
#include "input/reader/reader.h"

static bool is_entry(pgw_span token)
{
    uint64_t index;
    const char *value = parse_index(token.text, span_end(token), &index);
    float number;

    return value && pgw_is_number(span_between(value, span_end(token)), &number);
}

/* Whether what follows a label begins as LIBSVM text does. A broken pair may still follow. */
static bool begins_with_entry(const char *at)
{
    pgw_span first = take_token(&at);
    pgw_span second = take_token(&at);
    long double nanos;

    if (!is_entry(first))
        return is_qid(first);
    return !pgw_parse_time(first, &nanos) || second.length == 0 ||
           memchr(second.text, ':', second.length);
}

/* Whether what follows a label could hardly be the fields of a table. */
static bool has_only_entries(const char *at)
{
    bool certain = false;
    long double nanos;

    if (*at != ' ')
        return false;
    for (pgw_span token = take_token(&at); token.length; token = take_token(&at)) {
        if (!is_entry(token) && !is_qid(token))
            return false;
        certain |= !pgw_parse_time(token, &nanos);
    }
    return certain;
}

static size_t count_among(pgw_span text, const char *characters)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++)
        count += text.text[i] && strchr(characters, text.text[i]);
    return count;
}

/* A weight may follow, and "1,2", which is several labels, is left for a clear refusal. */
static bool could_be_label(pgw_span token)
{
    float number;
    const char *stop = pgw_parse_float(token.text, span_end(token), &number);

    return stop && (stop == span_end(token) || *stop == ':' ||
                    count_among(token, "0123456789,") == token.length);
}

bool pgw_looks_like_libsvm(pgw_span lines)
{
    bool below_words = false;
    bool verdict = false;

    for (const char *at = lines.text; at < span_end(lines); skip_line(&at)) {
        pgw_span label = take_token(&at);
        const char *rest = at;
        float number;

        if (label.length == 0 || (!find_token(&at) && pgw_is_number(label, &number)))
            continue;
        if (could_be_label(label))
            return below_words ? has_only_entries(rest) : begins_with_entry(rest);
        /* A header, a title, or a label that is a word: the next line has the say. */
        verdict = count_among(label, ",;|") == 0 && has_only_entries(rest);
        if (below_words)
            break;
        below_words = true;
    }
    return verdict;
}
