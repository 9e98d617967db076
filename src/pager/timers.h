/* Timing the device's work for the trace. */
#ifndef PGW_PAGER_TIMERS_H
#define PGW_PAGER_TIMERS_H

#include "pager/timeline.h"

void pgw_timers_open(pgw_tier *tier);
void pgw_timers_close(pgw_tier *tier);

/* As pgw_timer_start, for copies of `bytes` of a page. NULL also if there is no trace. */
pgw_timer *pgw_time_copies(pgw_tier *tier, pgw_stream stream, bool uploading,
                           const pgw_store *store, uint64_t page, uint64_t bytes);

#endif
