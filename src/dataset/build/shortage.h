/*
 * What a build says when the budget runs out before its source does.
 *
 * The allocation that failed tells little, since names, pages and then cuts are still to come. So
 * the whole build is reckoned from the table's shape. What grows with the rows is scaled by the
 * share of the source that has been read; where that share is unknown or tiny, no figure is named.
 */
#ifndef PGW_DATASET_BUILD_SHORTAGE_H
#define PGW_DATASET_BUILD_SHORTAGE_H

#include "dataset/raw/raw_page.h"

/* What is known of a source's size, and of the memory in use before it. */
typedef struct pgw_forecast {
    const pgw_raw_page *page; /* being filled */
    uint32_t max_bin;         /* 0 if only raw pages are made */
    bool in_memory;
    uint64_t expected_rows; /* 0 if the caller has not said */
    double share_read;      /* of the files, once reading them has ended; 0 if unknown */
    uint64_t name_bytes_before;
    uint64_t committed_before;
} pgw_forecast;

/* Notes the memory in use, as a build begins. */
void pgw_forecast_begin(pgw_forecast *forecast, uint32_t max_bin, bool in_memory);

/*
 * A build under less than PGW_BUILD_BYTES_MIN is refused by the second, once it has a
 * page or all its rows to be judged by; or by the first, if it could not get that far.
 */
PGW_CHECKED pgw_status pgw_require_room_to_look(pgw_engine *engine, pgw_error *error);
PGW_CHECKED pgw_status pgw_require_room_to_build(pgw_engine *engine, pgw_error *error);

/* Rewrites a refusal of the budget that came while the source was being read. */
void pgw_explain_shortage(const pgw_forecast *forecast, pgw_error *error);

#endif
