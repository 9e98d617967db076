/*
 * Making several passes at once. Each has its own iterator, and the one that is farthest behind
 * takes the next window. An iterator holds its window until it moves on, which it does only when
 * every other has passed those pages too. So no page leaves memory between its first user and its
 * last, whatever the windows' sizes, and it is read and sent to the device once.
 */
#ifndef PGW_BOOST_ROWS_SWEEP_H
#define PGW_BOOST_ROWS_SWEEP_H

#include <pagewood/kernels.h>
#include <pagewood/plumbing.h>

typedef pgw_status pgw_pass_step(void *context, pgw_error *error);

/* A pass that has been begun. */
typedef struct pgw_pass {
    pgw_pass_step *advance; /* moves `window` on and works on it; NULL once the pass is made */
    void *context;
    const pgw_window *window;
    const void *table;
    uint64_t next_page;
    bool of_copy; /* that table is only a sample's */
} pgw_pass;

/* Takes one window, or finds that there is none left. */
PGW_CHECKED pgw_status pgw_pass_advance(pgw_pass *pass, pgw_error *error);

typedef struct pgw_sweep_result {
    uint32_t tables; /* that were walked, but for copies */
    uint32_t last;   /* the pass that was at work last, and so is to blame for a failure */
} pgw_sweep_result;

/* Makes those of the passes that have been begun. Of two that are level, the earlier goes first. */
PGW_CHECKED pgw_status pgw_sweep(pgw_pass *const *passes, uint32_t count, pgw_sweep_result *result,
                                 pgw_error *error);

#endif
