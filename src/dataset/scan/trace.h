/* An iterator's part in the trace: its passes, and how long its caller has each window. */
#ifndef PGW_DATASET_SCAN_TRACE_H
#define PGW_DATASET_SCAN_TRACE_H

#include "dataset/scan/position.h"

typedef struct pgw_scan_trace {
    const pgw_position *scan;
    uint64_t pass_ns; /* when the pass began; these are 0 if there is none, or no trace */
    uint64_t window_ns;
    pgw_timer *timer;
} pgw_scan_trace;

/* These do nothing if the engine has no trace, or if what they end has not begun. */
void pgw_trace_step_begin(pgw_scan_trace *trace);
void pgw_trace_window_begin(pgw_scan_trace *trace, pgw_stream stream);
void pgw_trace_window_end(pgw_scan_trace *trace, pgw_stream stream);
void pgw_trace_pass_end(pgw_scan_trace *trace);

#endif
