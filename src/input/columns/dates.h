/*
 * Dates and times as numbers. They are parsed as whole nanoseconds since 1970 in UTC or, without a
 * date, since midnight. pgw_seconds_of then rounds them as it does those of a typed column.
 */
#ifndef PGW_INPUT_COLUMNS_DATES_H
#define PGW_INPUT_COLUMNS_DATES_H

#include "input/columns/numbers.h"
#include "input/columns/problems.h"

#include <pagewood/files.h>

/* A set of orders has the bit 1 << order for each. */
#define PGW_ALL_DATE_ORDERS                                                                        \
    (1U << PGW_DATE_ORDER_DMY | 1U << PGW_DATE_ORDER_MDY | 1U << PGW_DATE_ORDER_YMD)

#define PGW_SECOND_NANOS 1e9L

/*
 * Whole microseconds become the double that a matrix of seconds has for them. A double cannot hold
 * what is finer, so that is added afterwards.
 */
static inline pgw_number pgw_seconds_of(long double nanos)
{
    long double finer = fabsl(nanos) < 0x1p63L ? (long double)((int64_t)nanos % 1000) : 0;

    return pgw_number_of((double)((nanos - finer) / PGW_SECOND_NANOS) + finer / PGW_SECOND_NANOS);
}

typedef struct pgw_date {
    unsigned orders; /* in which it is a date. One such as 2024-01-31 is the same in all */
    long double nanos[PGW_DATE_ORDER_YMD + 1];
} pgw_date;

/* Whether the cell is a date, perhaps with a time, in some order. */
bool pgw_parse_date(pgw_span cell, pgw_date *date);

/* Gives the date's value, if those of `orders` that it fits agree on one. */
pgw_problem pgw_date_value(const pgw_date *date, unsigned orders, long double *nanos);

/* Whether the cell is a time of day. */
bool pgw_parse_time(pgw_span cell, long double *nanos);

/* Whether it is a month, as in 2024-01, which stands for its first day only among dates. */
bool pgw_parse_month(pgw_span cell, long double *nanos);

/* Whether it is a duration: "-2 days +01:30:00" as pandas writes one, or "-46:30:00". */
bool pgw_parse_duration(pgw_span cell, long double *nanos);

#endif
