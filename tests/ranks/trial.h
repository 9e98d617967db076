/* Training one table on several ranks, and on one process to compare with. */
#ifndef PGW_TESTS_RANKS_TRIAL_H
#define PGW_TESTS_RANKS_TRIAL_H

#include "boost/fixtures.h"
#include "support/ranks.h"

#define TRIAL_RANKS_MAX 3
#define TRIAL_GROUP_ROWS 10

/* What one rank was left with. */
typedef struct verdict {
    pgw_status status;
    pgw_error error;
    uint64_t hash;       /* of its model files and of every score that it heard */
    uint64_t model_hash; /* of the last file alone */
    uint32_t rounds;     /* that it heard of */
    uint32_t passes;     /* of the last round */
    uint64_t bytes_exchanged;
    uint64_t bytes_carried; /* by its table, in the whole of the training */
} verdict;

typedef struct trial trial;

struct trial {
    const matrix *data;
    pgw_train_options options;
    bool groups;       /* of TRIAL_GROUP_ROWS rows */
    bool base_margins; /* larger in later rows */
    bool reference;    /* the first rows of each shard are also a validation set of its own */
    const pgw_view_options *view;
    const pgw_view_options *valid_view;
    uint32_t models; /* unless 0, so many of different depths and samples, together */
    uint32_t folds;  /* unless 0, it cross-validates */
    pgw_cv_split split;
    const char *split_by;
    const char *init_path; /* of an initial model */

    uint32_t ranks;
    uint32_t percents[TRIAL_RANKS_MAX];           /* of the rows, by rank; the last has the rest */
    pgw_engine_options machines[TRIAL_RANKS_MAX]; /* default: plenty of memory, and one thread */
    uint64_t spare_bytes[TRIAL_RANKS_MAX];        /* unless 0, all that is left beyond the least */
    void (*adjust)(pgw_train_options *options, uint32_t rank);
    uint32_t stop_after; /* unless 0, the last rank is interrupted after this many rounds */

    verdict verdicts[TRIAL_RANKS_MAX];
};

/* Labels suit the objective, and drift along the rows, so that no shard is like the whole. */
matrix trial_data(uint32_t rows, test_objective objective, bool weighted);

/* A caller's own squared error. */
pgw_status trial_gradients(void *context, const pgw_gradient_task *task, pgw_error *error);

/* Also asserts that the budgets held, and that nothing stays charged. */
void run_trial(trial *self);

/* These require success. The second requires the same of every rank. */
verdict verdict_alone(trial self);
void check_trial(trial *self, uint64_t hash);

#endif
