#include "input/columns/notation.h"

#define MINUS_SIGN "\u2212"

static size_t take_digits(pgw_span *text, pgw_spelling *plain)
{
    size_t count = 0;

    for (; count < text->length && is_digit(text->text[count]); count++)
        plain->text[plain->length++] = text->text[count];
    *text = span_after(*text, count);
    return count;
}

static void take_sign(pgw_span *text, pgw_spelling *plain)
{
    if (span_take(text, "-") || span_take(text, MINUS_SIGN))
        plain->text[plain->length++] = '-';
    else
        span_take(text, "+");
}

/* Takes the groups of digits that follow a first one of `first` digits, if any do. */
static bool take_groups(pgw_span *text, char mark, size_t first, pgw_spelling *plain)
{
    /* After the apostrophes: a no-break space, a narrow one and a thin one. */
    const char *separators[] = {
        mark == '.' ? "," : ".", " ", "'", "’", "\u00A0", "\u202F", "\u2009"};
    size_t which = 0;

    while (which < LENGTH_OF(separators) && !span_take(text, separators[which]))
        which++;
    if (which == LENGTH_OF(separators) || first < 1 || first > 3 ||
        plain->text[plain->length - first] == '0')
        return false;

    size_t digits = take_digits(text, plain);
    /* India sets the last three digits apart, and the others in pairs: 12,34,567. */
    size_t inner = digits == 2 && first <= 2 && separators[which][0] == ',' ? 2 : 3;

    while (digits == inner && span_take(text, separators[which]))
        digits = take_digits(text, plain);
    return digits == 3;
}

static bool begins_exponent(pgw_span text)
{
    return text.length && (text.text[0] == 'e' || text.text[0] == 'E');
}

bool pgw_respell(pgw_span cell, char mark, pgw_spelling *plain)
{
    plain->length = 0;
    if (cell.length > sizeof plain->text) /* no spelling is longer than its cell */
        return false;
    take_sign(&cell, plain);

    size_t digits = take_digits(&cell, plain);
    bool grouped = cell.length && cell.text[0] != mark && !begins_exponent(cell);

    if (grouped && !take_groups(&cell, mark, digits, plain))
        return false;
    if (cell.length && cell.text[0] == mark) {
        plain->text[plain->length++] = '.';
        cell = span_after(cell, 1);
        digits += take_digits(&cell, plain);
    }
    if (!grouped && begins_exponent(cell)) {
        plain->text[plain->length++] = 'e';
        cell = span_after(cell, 1);
        take_sign(&cell, plain);
        if (take_digits(&cell, plain) == 0)
            return false;
    }
    return digits > 0 && cell.length == 0;
}

pgw_problem pgw_respell_in(pgw_span cell, pgw_notation notation, pgw_spelling *plain)
{
    bool comma = notation == PGW_NOTATION_COMMA;
    bool fits = pgw_respell(cell, comma ? ',' : '.', plain);
    pgw_spelling other;

    if (fits && (comma || notation == PGW_NOTATION_POINT))
        return PGW_PROBLEM_NONE;
    if (!pgw_respell(cell, comma ? '.' : ',', &other))
        return fits ? PGW_PROBLEM_NONE : PGW_PROBLEM_NOT_NUMBER;
    if (fits)
        return span_equals(pgw_spelled(plain), pgw_spelled(&other)) ? PGW_PROBLEM_NONE
                                                                    : PGW_PROBLEM_UNCLEAR_MARK;
    if (notation != PGW_NOTATION_UNKNOWN)
        return PGW_PROBLEM_OTHER_MARK;
    *plain = other;
    return PGW_PROBLEM_NONE;
}
