/* A pass over the labels, which checks and hashes them; and where the margins start. */
#ifndef PGW_BOOST_TRAIN_LABELS_H
#define PGW_BOOST_TRAIN_LABELS_H

#include "rows/margins.h"

/* Of a dataset's rows, in any order. */
typedef struct pgw_row_hashes {
    uint64_t labels;
    uint64_t weights;
    uint64_t bounds; /* these three are 0 where the run reads no such thing */
    uint64_t groups;
    uint64_t base_margins;
} pgw_row_hashes;

typedef struct pgw_label_summary {
    pgw_row_hashes hashes;
    pgw_row_hashes valid_hashes; /* of the last set */
    float base_score;
    uint64_t weighted_rows; /* whose weight is above 0 */
    bool uneven_start;      /* as in pgw_scales */
    double group_factor;    /* as in pgw_stored */
} pgw_label_summary;

/* Collective. `ranges` are zeroed, one for each output. */
PGW_CHECKED pgw_status pgw_study_labels(const pgw_config *config, pgw_label_summary *summary,
                                        pgw_margin_range *ranges, pgw_error *error);

#endif
