/* Dates and times as numbers: seconds since 1970 in UTC or, without a date, since midnight. */
#ifndef PGW_INPUT_COLUMNS_DATES_H
#define PGW_INPUT_COLUMNS_DATES_H

#include "input/columns/numbers.h"
#include "input/columns/problems.h"

#include <pagewood/files.h>

/* A set of orders has the bit 1 << order for each. */
#define PGW_ALL_DATE_ORDERS                                                                        \
    (1U << PGW_DATE_ORDER_DMY | 1U << PGW_DATE_ORDER_MDY | 1U << PGW_DATE_ORDER_YMD)

typedef struct pgw_date {
    unsigned orders; /* in which it is a date. One such as 2024-01-31 is the same in all */
    double seconds[PGW_DATE_ORDER_YMD + 1];
} pgw_date;

/* Whether the cell is a date, perhaps with a time, in some order. */
bool pgw_parse_date(pgw_span cell, pgw_date *date);

/* Gives the date's value, if those of `orders` that it fits agree on one. */
pgw_problem pgw_date_value(const pgw_date *date, unsigned orders, double *seconds);

/* Whether the cell is a time of day. */
bool pgw_parse_time(pgw_span cell, double *seconds);

/* Whether it is a duration as pandas, Python and PostgreSQL write one: "-2 days +01:30:00". */
bool pgw_parse_duration(pgw_span cell, double *seconds);

#endif
