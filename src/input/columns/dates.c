/* strptime would follow the locale, and accepts days that do not exist. */
#include "input/columns/dates.h"

#define SECOND PGW_SECOND_NANOS
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define FIRST_SHORT_YEAR 69 /* as in POSIX, 69 is 1969 and 68 is 2068 */

/* A run of digits. */
typedef struct part {
    int value;
    size_t digits;
} part;

static part take_part(pgw_span *text)
{
    part taken = {0};

    for (; taken.digits < MIN(text->length, 9) && is_digit(text->text[taken.digits]);
         taken.digits++)
        taken.value = taken.value * 10 + (text->text[taken.digits] - '0');
    *text = span_after(*text, taken.digits);
    return taken;
}

static bool is_short(part number)
{
    return number.digits == 1 || number.digits == 2;
}

/* Takes an offset from UTC, such as Z, +01 or -05:30, if there is one. */
static bool take_zone(pgw_span *text, long double *nanos)
{
    if (!span_take_word(text, "z") && !span_take_word(text, "utc"))
        span_take_word(text, "gmt");

    bool behind = span_take(text, "-");

    if (!behind && !span_take(text, "+"))
        return true;

    part hours = take_part(text);
    part minutes = {0, 2};

    if (hours.digits == 4) {
        minutes.value = hours.value % 100;
        hours = (part){hours.value / 100, 2};
    } else if (span_take(text, ":")) {
        minutes = take_part(text);
    }
    if (!is_short(hours) || hours.value > 14 || minutes.digits != 2 || minutes.value > 59)
        return false;
    *nanos += (behind ? 1 : -1) * (hours.value * HOUR + minutes.value * MINUTE);
    return true;
}

/* Takes H:MM, then perhaps seconds and their fraction. The hours are not counted in `nanos`. */
static bool take_clock(pgw_span *text, part *hours, long double *nanos)
{
    *hours = take_part(text);
    if (hours->digits == 0 || !span_take(text, ":"))
        return false;

    part minute = take_part(text);
    bool has_second = span_take(text, ":");
    part second = has_second ? take_part(text) : (part){0, 2};
    part decimals = {0, 9};

    if (has_second && (span_take(text, ".") || span_take(text, ",")))
        decimals = take_part(text);
    for (size_t digit = decimals.digits; digit < 9; digit++)
        decimals.value *= 10;
    *nanos = minute.value * MINUTE + second.value * SECOND + decimals.value;
    return decimals.digits && minute.digits == 2 && minute.value <= 59 && second.digits == 2 &&
           second.value <= 60;
}

/* Takes a time of day, perhaps with AM or PM. */
static bool take_time(pgw_span *text, long double *nanos)
{
    part hour;

    if (!take_clock(text, &hour, nanos) || !is_short(hour))
        return false;
    if (!span_take(text, " "))
        span_take(text, "\u202F");

    bool afternoon = span_take_word(text, "pm");

    if (afternoon || span_take_word(text, "am")) {
        if (hour.value > 12)
            return false;
        hour.value = hour.value % 12 + (afternoon ? 12 : 0);
        span_take(text, " ");
    }
    *nanos += hour.value * HOUR;
    return hour.value < 24 || *nanos == DAY;
}

bool pgw_parse_time(pgw_span cell, long double *nanos)
{
    return take_time(&cell, nanos) && cell.length == 0;
}

static int take_sign(pgw_span *text)
{
    if (span_take(text, "-"))
        return -1;
    span_take(text, "+");
    return 1;
}

bool pgw_parse_duration(pgw_span cell, long double *nanos)
{
    pgw_span rest = cell;
    int sign = take_sign(&rest);
    part days = take_part(&rest);
    bool has_days = days.digits && span_take(&rest, " day");
    part hours;

    if (has_days) {
        span_take(&rest, "s");
        *nanos = sign * days.value * DAY;
        if (rest.length == 0)
            return true;
        span_take(&rest, ",");
        if (!span_take(&rest, " "))
            return false;
        cell = rest;
    }

    long double start = has_days ? *nanos : 0;

    sign = take_sign(&cell);
    rest = cell;
    /* Without days or seconds, 30:45 is as likely a score or a ratio. */
    if (!take_clock(&rest, &hours, nanos) || rest.length ||
        (!has_days && cell.length == hours.digits + strlen(":MM")))
        return false;
    *nanos = start + sign * (hours.value * HOUR + *nanos);
    return true;
}

/* Whether the day exists in the Gregorian calendar, and when it begins. */
static bool start_of_day(part written_year, part month, part day, long double *nanos)
{
    static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const int days_before_1970 = 719162;
    int year = written_year.value;

    if (written_year.digits == 2)
        year += year < FIRST_SHORT_YEAR ? 2000 : 1900;
    else if (written_year.digits != 4 || year == 0)
        return false;
    if (!is_short(month) || !is_short(day) || month.value < 1 || month.value > 12 || day.value < 1)
        return false;

    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    int day_of_year = days_before[month.value - 1] + (leap && month.value > 2) + day.value - 1;
    int past = year - 1;
    int days = past * 365 + past / 4 - past / 100 + past / 400 + day_of_year - days_before_1970;

    *nanos = days * DAY;
    return day_of_year < days_before[month.value] + (leap && month.value >= 2);
}

static void try_order(pgw_date *date, pgw_date_order order, part year, part month, part day)
{
    if (start_of_day(year, month, day, &date->nanos[order]))
        date->orders |= 1U << order;
}

/* For a date whose form leaves no doubt of its order. */
static void set_certain(pgw_date *date, part year, part month, part day)
{
    long double *nanos = date->nanos;

    if (start_of_day(year, month, day, &nanos[PGW_DATE_ORDER_YMD])) {
        nanos[PGW_DATE_ORDER_DMY] = nanos[PGW_DATE_ORDER_MDY] = nanos[PGW_DATE_ORDER_YMD];
        date->orders = PGW_ALL_DATE_ORDERS;
    }
}

/* Takes a month's English name, whole or short. The value is 0 if there is none. */
static part take_month_name(pgw_span *text)
{
    static const char *const names[][2] = {
        {"jan", "uary"},   {"feb", "ruary"}, {"mar", "ch"},    {"apr", "il"},
        {"may", ""},       {"jun", "e"},     {"jul", "y"},     {"aug", "ust"},
        {"sep", "tember"}, {"oct", "ober"},  {"nov", "ember"}, {"dec", "ember"},
    };

    for (int i = 0; i < (int)LENGTH_OF(names); i++) {
        if (!span_take_word(text, names[i][0]))
            continue;
        if (!span_take_word(text, names[i][1]) && names[i][0][0] == 's')
            span_take_word(text, "t");
        span_take(text, ".");
        return (part){i + 1, 2};
    }
    return (part){0};
}

/* Takes what may stand between the parts of a date, and returns it, or 0. */
static char take_separator(pgw_span *text)
{
    if (text->length == 0 || !text->text[0] || !strchr("-/. ", text->text[0]))
        return 0;
    *text = span_after(*text, 1);
    return text->text[-1];
}

/* Takes the rest of a date that is all digits. */
static void take_figures(pgw_span *text, part first, char separator, pgw_date *date)
{
    part second = take_part(text);

    if (separator == ' ' || take_separator(text) != separator)
        return;

    part third = take_part(text);

    if (first.digits == 4) {
        set_certain(date, first, second, third);
    } else if (separator == '/' || third.digits == 4 || (first.digits == 2 && second.digits == 2)) {
        /* That leaves out 1.2.10 and 1-2-10, which are more often versions and codes. */
        try_order(date, PGW_DATE_ORDER_DMY, third, second, first);
        try_order(date, PGW_DATE_ORDER_MDY, third, first, second);
        try_order(date, PGW_DATE_ORDER_YMD, first, second, third);
    }
}

static void take_day(pgw_span *text, pgw_date *date)
{
    part first = take_part(text);
    char separator = first.digits ? take_separator(text) : 0;

    if (separator && text->length && is_digit(text->text[0])) {
        take_figures(text, first, separator, date);
        return;
    }

    part month = take_month_name(text);

    take_separator(text);
    if (first.digits == 0) {
        first = take_part(text);
        span_take(text, ",");
        take_separator(text);
    }

    part last = take_part(text);

    if (first.digits == 4)
        set_certain(date, first, month, last);
    else
        set_certain(date, last, month, first);
}

static void add_time(pgw_date *date, long double time)
{
    for (size_t order = 0; order < LENGTH_OF(date->nanos); order++)
        date->nanos[order] += time;
}

/* The two digits at `text`, or a negative number. */
static int pair_at(const char *text)
{
    return is_digit(text[0]) && is_digit(text[1]) ? (text[0] - '0') * 10 + (text[1] - '0') : -1;
}

/* A short cut for the form that large exports have: 2024-01-31T13:05:00, perhaps with a Z. */
static bool parse_timestamp(pgw_span cell, pgw_date *date)
{
    const char *at = cell.text;

    if (cell.length < 19 || cell.length != 19U + (span_end(cell)[-1] == 'Z') || at[4] != '-' ||
        at[7] != '-' || (at[10] != 'T' && at[10] != ' ') || at[13] != ':' || at[16] != ':')
        return false;

    int century = pair_at(at);
    int year = pair_at(at + 2);
    int hour = pair_at(at + 11);
    int minute = pair_at(at + 14);
    int second = pair_at(at + 17);

    if ((century | year | hour | minute | second) < 0 || hour > 23 || minute > 59 || second > 59)
        return false;
    set_certain(date, (part){100 * century + year, 4}, (part){pair_at(at + 5), 2},
                (part){pair_at(at + 8), 2});
    add_time(date, hour * HOUR + minute * MINUTE + second * SECOND);
    return date->orders != 0;
}

bool pgw_parse_date(pgw_span cell, pgw_date *date)
{
    long double time = 0;

    *date = (pgw_date){0};
    if (parse_timestamp(cell, date))
        return true;
    take_day(&cell, date);
    if (date->orders == 0)
        return false;
    if (cell.length &&
        !((span_take(&cell, "T") || span_take(&cell, " ") || span_take(&cell, ", ")) &&
          take_time(&cell, &time) && take_zone(&cell, &time)))
        return false;
    add_time(date, time);
    return cell.length == 0;
}

bool pgw_parse_month(pgw_span cell, long double *nanos)
{
    part year = take_part(&cell);
    part month = span_take(&cell, "-") ? take_part(&cell) : (part){0};

    return year.digits == 4 && month.digits == 2 && cell.length == 0 &&
           start_of_day(year, month, (part){1, 1}, nanos);
}

pgw_problem pgw_date_value(const pgw_date *date, unsigned orders, long double *nanos)
{
    pgw_problem problem = PGW_PROBLEM_OTHER_ORDER;

    for (size_t order = 0; order < LENGTH_OF(date->nanos); order++) {
        if (!(date->orders & orders & 1U << order))
            continue;
        if (problem == PGW_PROBLEM_NONE && *nanos != date->nanos[order])
            return PGW_PROBLEM_UNCLEAR_ORDER;
        *nanos = date->nanos[order];
        problem = PGW_PROBLEM_NONE;
    }
    return problem;
}
