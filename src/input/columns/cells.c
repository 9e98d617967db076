#include "input/columns/cells.h"

static bool is_spreadsheet_error(pgw_span cell)
{
    static const char *const errors[] = {"#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!",   "#NAME?",  "#NULL!"};

    for (size_t i = 0; i < LENGTH_OF(errors) && cell.text[0] == '#'; i++)
        if (span_equals(cell, span_of(errors[i])))
            return true;
    return false;
}

static bool is_formatted_number(pgw_span cell)
{
    /* After the currencies: a minus sign, a no-break space and a narrow one. */
    static const char *const marks[] = {",", "'", " ", "%",      "(",      ")",     "$",
                                        "€", "£", "¥", "\u2212", "\u00A0", "\u202F"};
    uint32_t digits = 0;
    uint32_t points = 0;

    while (cell.length) {
        char next = cell.text[0];
        size_t mark = 0;

        digits += is_digit(next);
        points += next == '.';
        /* Ledgers put the minus last. A plus there, as in 3+, makes a code. */
        if (is_digit(next) || next == '.' || (next == '+' && digits == 0) ||
            (next == '-' && (digits == 0 || cell.length == 1))) {
            cell = span_after(cell, 1);
            continue;
        }
        while (mark < LENGTH_OF(marks) && !span_take(&cell, marks[mark]))
            mark++;
        if (mark == LENGTH_OF(marks))
            return false;
    }
    return digits > 0 && points <= 1;
}

bool pgw_parse_boolean(pgw_span cell, double *value)
{
    bool is_true = span_take_word(&cell, "true");

    *value = is_true;
    return (is_true || span_take_word(&cell, "false")) && cell.length == 0;
}

static pgw_look look_of_number(float value)
{
    if (isnan(value))
        return PGW_LOOK_FILLER;
    if (value == 0 || value == 1)
        return PGW_LOOK_BIT;
    return value == truncf(value) ? PGW_LOOK_INTEGER : PGW_LOOK_FRACTION;
}

/* For a cell that is neither missing nor a plain number. */
static pgw_clue examine_text(pgw_span cell)
{
    pgw_spelling by_point;
    pgw_spelling by_comma;
    bool point = pgw_respell(cell, '.', &by_point);
    bool comma = pgw_respell(cell, ',', &by_comma);
    pgw_date date;
    long double nanos;
    double truth;
    float value;

    if ((point || comma) && pgw_is_number(pgw_spelled(point ? &by_point : &by_comma), &value))
        return (pgw_clue){look_of_number(value), .mark = point == comma ? '\0' : point ? '.' : ','};
    if (pgw_parse_boolean(cell, &truth))
        return (pgw_clue){.look = PGW_LOOK_BOOLEAN};
    if (pgw_parse_date(cell, &date))
        return (pgw_clue){PGW_LOOK_DATE, .date_orders = date.orders};
    if (pgw_parse_time(cell, &nanos))
        return (pgw_clue){.look = PGW_LOOK_TIME};
    if (pgw_parse_duration(cell, &nanos))
        return (pgw_clue){.look = PGW_LOOK_DURATION};
    if (is_formatted_number(cell) || is_spreadsheet_error(cell))
        return (pgw_clue){.look = PGW_LOOK_FORMATTED};
    return (pgw_clue){.look = PGW_LOOK_WORD};
}

pgw_clue pgw_examine_cell(const pgw_missing *missing, pgw_span cell)
{
    pgw_spelling by_comma;
    float value;

    cell = span_trimmed(cell);
    if (pgw_is_number(cell, &value) && !isnan(value) && !pgw_is_declared_missing(missing, cell)) {
        bool has_point = memchr(cell.text, '.', cell.length) != NULL;
        bool may_be_thousands =
            cell.length > 4 && span_end(cell)[-4] == '.' && pgw_respell(cell, ',', &by_comma);

        return (pgw_clue){look_of_number(value),
                          .mark = has_point && !may_be_thousands ? '.' : '\0'};
    }
    if (pgw_is_missing(missing, cell))
        return (pgw_clue){.look = PGW_LOOK_MISSING};
    if (pgw_read_number(missing, cell, &value))
        return (pgw_clue){.look = PGW_LOOK_FILLER};
    return examine_text(cell);
}

const char *pgw_cell_type_name(pgw_cell_type type)
{
    static const char *const names[] = {"no values", "numbers",   "booleans", "dates",
                                        "times",     "durations", "text"};

    return names[type];
}

/*
 * Integers among words are usually codes, as in 1, 2, 3+. Other numbers and dates are measurements,
 * which would be ruined as categories: their column keeps its type, and the rest is refused.
 */
pgw_cell_type pgw_judge_looks(const uint64_t looks[PGW_LOOKS])
{
    uint64_t measures = looks[PGW_LOOK_FRACTION] + looks[PGW_LOOK_FORMATTED];
    uint64_t numbers = looks[PGW_LOOK_BIT] + looks[PGW_LOOK_INTEGER] + measures;
    uint64_t all = numbers;

    for (pgw_look look = PGW_LOOK_BOOLEAN; look < PGW_LOOKS; look++)
        all += looks[look];
    if (all == numbers)
        return numbers || looks[PGW_LOOK_FILLER] ? PGW_CELLS_NUMBERS : PGW_CELLS_UNKNOWN;
    if (looks[PGW_LOOK_BOOLEAN] + looks[PGW_LOOK_BIT] == all)
        return PGW_CELLS_BOOLEANS;
    if (2 * looks[PGW_LOOK_DATE] > all)
        return PGW_CELLS_DATES;
    /* Under a day, a duration may be written as a time is. "1 day" beside "1 week" is a name. */
    if (looks[PGW_LOOK_DURATION] && looks[PGW_LOOK_DURATION] + looks[PGW_LOOK_TIME] == all)
        return PGW_CELLS_DURATIONS;
    if (2 * looks[PGW_LOOK_TIME] > all)
        return PGW_CELLS_TIMES;
    return 2 * numbers > all && measures ? PGW_CELLS_NUMBERS : PGW_CELLS_NAMES;
}

static bool read_plain(pgw_span text, bool exactly, pgw_number *number)
{
    *number = (pgw_number){0};
    if (!pgw_is_number(text, &number->value))
        return false;
    if (exactly || pgw_is_large(number->value))
        *number = pgw_number_in(text, number->value);
    return true;
}

static pgw_problem read_time(const pgw_reading *reading, pgw_span cell, long double *nanos)
{
    pgw_date date;

    if (reading->type == PGW_CELLS_TIMES)
        return pgw_parse_time(cell, nanos) ? PGW_PROBLEM_NONE : PGW_PROBLEM_NOT_TIME;
    if (reading->type == PGW_CELLS_DURATIONS)
        return pgw_parse_duration(cell, nanos) || pgw_parse_time(cell, nanos)
                   ? PGW_PROBLEM_NONE
                   : PGW_PROBLEM_NOT_DURATION;
    if (pgw_parse_date(cell, &date))
        return pgw_date_value(&date, reading->date_orders, nanos);
    return pgw_parse_month(cell, nanos) ? PGW_PROBLEM_NONE : PGW_PROBLEM_NOT_DATE;
}

static pgw_problem read_boolean(pgw_span cell, pgw_number *number)
{
    double truth;
    float bit;

    if (pgw_parse_boolean(cell, &truth))
        bit = (float)truth;
    else if (!pgw_is_number(cell, &bit) || look_of_number(bit) != PGW_LOOK_BIT)
        return PGW_PROBLEM_NOT_BOOLEAN;
    *number = (pgw_number){.value = bit};
    return PGW_PROBLEM_NONE;
}

static pgw_problem read_value(const pgw_reading *reading, pgw_span cell, bool exactly,
                              pgw_number *number)
{
    pgw_problem problem;
    pgw_spelling plain;
    long double nanos = 0;

    if (pgw_is_temporal(reading->type)) {
        problem = read_time(reading, cell, &nanos);
        *number = pgw_seconds_of(nanos);
        return problem;
    }
    if (reading->type != PGW_CELLS_NUMBERS)
        return read_boolean(cell, number);
    problem = pgw_respell_in(cell, reading->notation, &plain);
    if (problem == PGW_PROBLEM_NONE)
        read_plain(pgw_spelled(&plain), exactly, number);
    return problem;
}

pgw_problem pgw_read_cell(const pgw_missing *missing, const pgw_reading *reading, pgw_span cell,
                          bool exactly, pgw_number *number)
{
    cell = span_trimmed(cell);
    if (reading->type == PGW_CELLS_NUMBERS && pgw_has_point(reading->notation) &&
        read_plain(cell, exactly, number))
        return PGW_PROBLEM_NONE;
    *number = (pgw_number){.value = NAN};
    if (cell.length == 0 || pgw_is_declared_missing(missing, cell))
        return PGW_PROBLEM_NONE;

    pgw_problem problem = read_value(reading, cell, exactly, number);

    /* The usual missing tokens are slow to look for. They and "inf" are alike in every column. */
    if (problem != PGW_PROBLEM_NONE && pgw_read_number(missing, cell, &number->value) &&
        !isfinite(number->value))
        return PGW_PROBLEM_NONE;
    return problem;
}
