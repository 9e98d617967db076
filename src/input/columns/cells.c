#include "input/columns/cells.h"

#include "input/columns/merges.h"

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

static bool parse_boolean(pgw_span cell, double *value)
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
    double ignored;
    float value;

    if ((point || comma) && pgw_is_number(pgw_spelled(point ? &by_point : &by_comma), &value))
        return (pgw_clue){look_of_number(value), .mark = point == comma ? '\0' : point ? '.' : ','};
    if (parse_boolean(cell, &ignored))
        return (pgw_clue){.look = PGW_LOOK_BOOLEAN};
    if (pgw_parse_date(cell, &date))
        return (pgw_clue){PGW_LOOK_DATE, .date_orders = date.orders};
    if (pgw_parse_time(cell, &ignored))
        return (pgw_clue){.look = PGW_LOOK_TIME};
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

static bool read_plain(pgw_span text, float *value, double *large)
{
    if (!pgw_is_number(text, value))
        return false;
    if (fabsf(*value) >= PGW_LARGE_VALUE)
        *large = pgw_parse_double(text.text, span_end(text));
    return true;
}

static pgw_problem read_other(const pgw_reading *reading, pgw_span cell, double *value)
{
    pgw_date date;
    float number;

    if (reading->type == PGW_CELLS_DATES)
        return pgw_parse_date(cell, &date) ? pgw_date_value(&date, reading->date_orders, value)
                                           : PGW_PROBLEM_NOT_DATE;
    if (reading->type == PGW_CELLS_TIMES)
        return pgw_parse_time(cell, value) ? PGW_PROBLEM_NONE : PGW_PROBLEM_NOT_TIME;
    if (parse_boolean(cell, value))
        return PGW_PROBLEM_NONE;
    if (!pgw_is_number(cell, &number) || look_of_number(number) != PGW_LOOK_BIT)
        return PGW_PROBLEM_NOT_BOOLEAN;
    *value = number;
    return PGW_PROBLEM_NONE;
}

static pgw_problem read_value(const pgw_reading *reading, pgw_span cell, float *value,
                              double *large)
{
    pgw_problem problem;
    pgw_spelling plain;
    double number = 0;

    if (reading->type == PGW_CELLS_NUMBERS) {
        problem = pgw_respell_in(cell, reading->notation, &plain);
        if (problem == PGW_PROBLEM_NONE)
            read_plain(pgw_spelled(&plain), value, large);
        return problem;
    }
    problem = read_other(reading, cell, &number);
    *value = (float)number;
    if (fabsf(*value) >= PGW_LARGE_VALUE)
        *large = number;
    return problem;
}

pgw_problem pgw_read_cell(const pgw_missing *missing, const pgw_reading *reading, pgw_span cell,
                          float *value, double *large)
{
    cell = span_trimmed(cell);
    if (reading->plain && read_plain(cell, value, large))
        return PGW_PROBLEM_NONE;
    if (cell.length == 0 || (missing->tokens && pgw_is_declared_missing(missing, cell))) {
        *value = NAN;
        return PGW_PROBLEM_NONE;
    }

    pgw_problem problem = read_value(reading, cell, value, large);

    /* The usual missing tokens are slow to look for. They and "inf" are alike in every column. */
    if (problem != PGW_PROBLEM_NONE && pgw_read_number(missing, cell, value) && !isfinite(*value))
        return PGW_PROBLEM_NONE;
    return problem;
}
