/*
 * The reference booster, libpagewood-boost: trees with XGBoost's formulas, parameter
 * names and model file. It uses only the other public headers.
 */
#ifndef PAGEWOOD_BOOST_H
#define PAGEWOOD_BOOST_H

#include <pagewood/options.h>
#include <pagewood/pages.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_DEPTH_MAX 30
#define PGW_FEW_CATEGORIES 10 /* cat_smooth bears only on features that have more */
#define PGW_CLASSES_MAX 4096
#define PGW_QUANTILES_MAX 100
#define PGW_METRICS_MAX 16   /* for one set, with the caller's own */
#define PGW_VALID_SETS_MAX 8 /* with `valid` and the training set */
#define PGW_TERMS_MAX 64
#define PGW_NAME_LETTERS_MAX 24 /* in the name of a set or a metric: letters, digits and _-+.:@ */

typedef struct pgw_model pgw_model;

typedef struct pgw_metric {
    char name[63]; /* "valid-logloss" in a round, and "logloss" from pgw_evaluate */
    bool higher_is_better;
    double value;
    uint64_t reserved[3];
} pgw_metric;

typedef struct pgw_round {
    uint32_t index;
    uint32_t passes; /* over the training set */
    double seconds;  /* this and the next two leave out scoring that takes a pass of its own */
    double stall_seconds;
    uint64_t bytes_read;
    double histogram_seconds; /* routing, gradients and sums, with the waits for pages */
    double split_seconds;     /* choosing splits */
    uint32_t metric_count;
    const pgw_metric *metrics; /* set by set; early stopping goes by the last */
    uint64_t bytes_to_device;  /* of pages, likewise */

    uint64_t bytes_exchanged; /* as in pgw_stats, and likewise */
    double exchange_seconds;  /* adding up histograms, with the waits for slower ranks */

    uint64_t
        sample_rows; /* in this rank's copy of the sample; 0 if the trees saw the table itself */
} pgw_round;

/*
 * One page's work for a caller's own objective. The three arrays have a run of values for each
 * output, `stride` apart: that of row r and output k is at [k * stride + r]. Rows outside a view
 * are ignored. All of it lasts until the call returns.
 */
typedef struct pgw_gradient_task {
    const pgw_page *page; /* on the host, with all its metadata; its features are not to be read */
    uint32_t round;
    uint32_t outputs;
    size_t stride;
    const float *margins;
    float *gradients; /* to be filled with finite values, row weights applied */
    float *hessians;  /* likewise, and not negative */
} pgw_gradient_task;

typedef struct pgw_valid_set {
    const char *name;     /* its metrics are "NAME-logloss" and so on */
    pgw_dataset *dataset; /* as pgw_train_options.valid */
    uint64_t reserved[2];
} pgw_valid_set;

/* One page's work for a caller's own metric. All of it lasts until the call returns. */
typedef struct pgw_metric_task {
    const pgw_page *page; /* as in pgw_gradient_task. It may be a copy's, with row_numbers */
    const char *set;      /* its name */
    uint32_t round;
    uint32_t width;
    const float *predictions; /* `width` for each row, as pgw_predict gives them */
    double *terms; /* to be filled with finite values: term t of row r at [t * page->rows + r] */
} pgw_metric_task;

/*
 * A metric of the caller's own, as a function of weighted means over the rows. The library applies
 * the weights, ignores rows outside a view, and adds exactly, over all ranks.
 *
 * In each round, a set's pages come in row order and then its `finish`, before those of any other
 * set or model, on the thread that called for training. A failure ends the run.
 */
typedef struct pgw_custom_metric {
    const char *name;
    bool higher_is_better;
    uint32_t terms; /* for each row, up to PGW_TERMS_MAX; 0: one */
    pgw_status (*fill_terms)(void *context, const pgw_metric_task *task, pgw_error *error);
    /* Gives a finite value, the same on all ranks. NULL: the first mean. */
    pgw_status (*finish)(void *context, const double *means, double *value, pgw_error *error);
    void *context;
    uint64_t reserved[3];
} pgw_custom_metric;

/* Chooses the share, method and frequency of sampling from the row count and the objective. */
#define PGW_SUBSAMPLE_AUTO __builtin_nan("")

/* Zero is a real value here: start from pgw_train_defaults. */
typedef struct pgw_train_options {
    /*
     * "reg:squarederror" (default), "reg:absoluteerror", "reg:quantileerror",
     * "reg:pseudohubererror", "reg:squaredlogerror", "reg:gamma", "reg:tweedie", "reg:logistic",
     * "binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax", "count:poisson",
     * "rank:ndcg", "rank:map", "rank:pairwise" or "survival:aft".
     */
    const char *objective;
    uint32_t num_class;         /* 0: as the labels show */
    uint32_t rounds;            /* 100 */
    uint32_t max_depth;         /* 6 */
    double eta;                 /* 0.3 */
    double reg_lambda;          /* 1 */
    double reg_alpha;           /* 0 */
    double gamma;               /* 0 */
    double min_child_weight;    /* 1 */
    double max_delta_step;      /* 0: no limit. NaN (default): 0.7 for count:poisson, or else 0 */
    double base_score;          /* NaN: from the weighted labels */
    uint32_t max_cat_to_onehot; /* 4 */
    uint32_t max_cat_threshold; /* 64 */

    double scale_pos_weight;                 /* 1; for logistic losses, on rows of label 1 */
    const char *aft_loss_distribution;       /* "normal" (default), "logistic" or "extreme" */
    double aft_loss_distribution_scale;      /* 1 */
    const char *lambdarank_pair_method;      /* "topk" (default) or "mean" */
    uint32_t lambdarank_num_pair_per_sample; /* 0: 32 for topk, 1 for mean */
    bool lambdarank_normalization;           /* true */
    bool lambdarank_score_normalization;     /* true */
    bool ndcg_exp_gain;                      /* true */

    /*
     * Unless NULL, the caller's own objective. It is called once for each page in each round, in
     * row order, on the thread that called for training; a failure ends the run. Between the draws
     * of a sample the pages are the sample's, with pgw_page.row_numbers. `objective` then
     * gives only the transform of predictions and the default metric, `num_class` the number of
     * outputs, and margins start from 0 unless there are base margins or a base_score.
     */
    pgw_status (*gradients)(void *context, const pgw_gradient_task *task, pgw_error *error);
    void *gradients_context;
    double gradient_bound; /* on the size of every gradient and hessian; 0: a pass finds it */

    double subsample;             /* 1; or PGW_SUBSAMPLE_AUTO */
    const char *sampling_method;  /* "uniform" (default) or "gradient_based" */
    double colsample_bytree;      /* 1 */
    double colsample_bylevel;     /* 1 */
    double colsample_bynode;      /* 1 */
    const float *feature_weights; /* for column sampling, by feature; NULL: the dataset's */
    uint64_t seed;                /* 0 */

    pgw_dataset *valid; /* scored after each round; built with the training set as reference */
    void (*on_round)(void *context, const pgw_round *round);
    void *context;

    /*
     * Ends training once this many rounds have not bettered the last set's last metric, and
     * cuts the model to its best round. The training set never decides: the last other set is
     * scored last, and there must be one. 0: never.
     */
    uint32_t early_stopping;

    /*
     * Makes the rounds safe whenever they are a multiple of this: in the model at `path`, or in a
     * journal beside it, which `resume` reads. Also saves all finished rounds to `path` when the
     * progress callback stops the run or the run fails. 0: neither.
     */
    uint32_t checkpoint_rounds;
    const char *path; /* unless NULL, where the finished model is saved too */

    /*
     * Goes on from the model at `path`, if there is one, to the bytes that an unbroken run gives.
     * One that is finished is checked alike, and not written again. Other parameters or data than
     * its own, or fewer `rounds`, are PGW_ERR_INPUT.
     */
    bool resume;
    bool no_base_margin; /* as in pgw_predict_options, for `init_model` */
    bool reserved[6];

    /*
     * Each validation set's metrics, by XGBoost's names, as in "auc" or "ndcg@10": at most
     * PGW_METRICS_MAX, and then NULL. Default: the objective's own.
     */
    const char *const *eval_metric;

    /*
     * A model to train on from. The result has its trees, its base score and its numbers for
     * features and categories, and then `rounds` more rounds, whose indices follow its own.
     */
    const pgw_model *init_model;

    /*
     * Draws the sample of rows every this many rounds, whole queries for ranking. Between draws
     * only a copy of the sample is read. 0 (default): every round, or as PGW_SUBSAMPLE_AUTO
     * chooses.
     */
    uint32_t subsample_freq;
    uint32_t max_leaves; /* 0 (default): no limit. With one, `max_depth` may be 0 for none */

    /*
     * For reg:quantileerror, which has an output for each: up to PGW_QUANTILES_MAX rising numbers
     * between 0 and 1, as in "0.9", "0.1,0.9" or "[0.1, 0.9]". NULL (default): those of
     * `init_model`, or 0.5.
     */
    const char *quantile_alpha;
    double huber_slope;            /* 1; for reg:pseudohubererror */
    double tweedie_variance_power; /* 1.5; for reg:tweedie, from 1 to below 2 */

    const char *grow_policy; /* "depthwise" (default), or "lossguide" for the best split first */

    /*
     * Features go by name or by position, as in "age=1,price=-1" or "[1, 0, -1]", and in "a,b;c,d"
     * or "[[0, 1], [2, 3]]". NULL (default): none.
     */
    const char *monotone_constraints;
    const char *interaction_constraints;

    uint32_t min_data_in_leaf;   /* 0 */
    uint32_t min_data_per_group; /* 0 */
    double cat_smooth;           /* 10 */
    double cat_l2;               /* 0 */

    /* Each round scores the training set if asked, as "train"; then these; and `valid` last. */
    const pgw_valid_set *valid_sets;
    uint32_t valid_set_count;
    bool score_training;
    bool reserved_flags[3];

    /* Scored in each set, after those of `eval_metric`. */
    const pgw_custom_metric *custom_metrics;
    uint32_t custom_metric_count;

    /* The trees that a round grows for each output, which share `eta` equally. Default: 1. */
    uint32_t num_parallel_tree;
} pgw_train_options;

PGW_API void pgw_train_defaults_sized(pgw_train_options *options, size_t size);
static inline void pgw_train_defaults(pgw_train_options *options)
{
    pgw_train_defaults_sized(options, sizeof *options);
}

/* The table of pgw_train_options, as options.h describes tables. */
PGW_API const pgw_option *pgw_train_option(size_t place);

/* An option's name and its value, as text. A list is JSON, or has commas between its items. */
typedef struct pgw_named_value {
    const char *name;
    const char *value;
} pgw_named_value;

/* The texts last until it returns. A failure ends the translation. */
typedef pgw_status pgw_value_taker(void *context, const pgw_named_value *setting, pgw_error *error);

/*
 * Takes all of one training's settings, in LightGBM's names, XGBoost's or Pagewood's, and gives
 * `take` the options that they come to: of training, the engine or the build. Each metric comes by
 * itself, a peer's number of threads comes as "n_jobs", and an unknown name as it was. A setting
 * that cannot be followed is PGW_ERR_ARGUMENT. docs/migrating.md has the rules.
 */
PGW_API PGW_CHECKED pgw_status pgw_translate(const pgw_named_value *settings, size_t count,
                                             pgw_value_taker *take, void *context,
                                             pgw_error *error);

/*
 * The names that it knows beside those of the tables, by place; NULL beyond the last. Those that
 * pass only at their defaults count only `with_refused`.
 */
PGW_API const char *pgw_foreign_name(size_t place, bool with_refused);

/* Checks what can be checked without data, so that a mistake need not wait for an ingest. */
PGW_API PGW_CHECKED pgw_status pgw_train_check_sized(const pgw_train_options *options, size_t size,
                                                     pgw_error *error);
PGW_WRAPPER pgw_status pgw_train_check(const pgw_train_options *options, pgw_error *error)
{
    return pgw_train_check_sized(options, sizeof *options, error);
}

/*
 * Trains under the budget of the dataset's engine, on GHist pages, or on Ellpack pages if the
 * engine was opened for a device. They are made if they are absent. Several targets need the
 * caller's own objective. Base margins, one for each output, take the place of the base score.
 *
 * With several ranks, training and cross-validation are collective, and give every rank the model
 * that one process would make of all their rows. Only rank 0 reads and writes `path`.
 */
PGW_API PGW_CHECKED pgw_status pgw_train_sized(pgw_dataset *dataset,
                                               const pgw_train_options *options, size_t size,
                                               pgw_model **model, pgw_error *error);
PGW_WRAPPER pgw_status pgw_train(pgw_dataset *dataset, const pgw_train_options *options,
                                 pgw_model **model, pgw_error *error)
{
    return pgw_train_sized(dataset, options, sizeof *options, model, error);
}

/*
 * Trains `count` models in the same passes, each to the bytes that pgw_train gives. The datasets
 * have one engine, and pages are read once for all that are views of one cache. Models that do not
 * fit the budget together are trained in groups. If one fails, all do, and `models` is all NULL.
 * The times and bytes of a pgw_round are then those of the whole group.
 */
PGW_API PGW_CHECKED pgw_status pgw_train_many_sized(uint32_t count, pgw_dataset *const *datasets,
                                                    const pgw_train_options *options, size_t size,
                                                    pgw_model **models, pgw_error *error);
PGW_WRAPPER pgw_status pgw_train_many(uint32_t count, pgw_dataset *const *datasets,
                                      const pgw_train_options *options, pgw_model **models,
                                      pgw_error *error)
{
    return pgw_train_many_sized(count, datasets, options, sizeof *options, models, error);
}

#define PGW_CV_FOLDS_DEFAULT 5
#define PGW_CV_FOLDS_MAX 100

typedef struct pgw_cv_metric {
    const char *name; /* "valid-logloss" */
    double mean;
    double deviation;     /* the root of the mean square of the folds' distances from the mean */
    const double *values; /* by fold */
    uint64_t reserved[4];
} pgw_cv_metric;

typedef struct pgw_cv_round {
    uint32_t index;
    uint32_t best; /* the round so far with the best mean of the metric that early stopping uses */
    uint32_t passes; /* over the cache; this and the next three are for all folds, with scoring */
    double seconds;
    uint64_t bytes_read;
    uint64_t bin_bytes_read; /* those of binned pages */
    uint32_t metric_count;
    const pgw_cv_metric *metrics;
} pgw_cv_round;

/* How rows are dealt to folds. A query group is never split. */
typedef enum pgw_cv_split {
    PGW_SPLIT_RANDOM, /* by a hash of each row's number, or its qid */
    PGW_SPLIT_GROUP,  /* rows with one value stay together, in folds of about one size */
    PGW_SPLIT_TIME,   /* fold k has part k + 1 of the rows in time, and trains on those before */
    PGW_SPLIT_GIVEN,  /* the value is the row's fold, or -1 for none, and is not trained on */
} pgw_cv_split;

#define PGW_SPLIT_NAMES "random|group|time|given" /* for a PGW_OPTION_CHOICE */

/* Zero means the default. */
typedef struct pgw_cv_options {
    uint32_t folds; /* 5 */
    uint32_t reserved;
    uint64_t seed; /* of the hash that deals rows or groups to folds */
    /* Is called for each round, in order. What it is given lasts until it returns. */
    void (*on_round)(void *context, const pgw_cv_round *round);
    void *context;

    pgw_cv_split split;
    uint32_t reserved_count;
    /*
     * The name or number of the feature whose values `split` goes by, which are read from the raw
     * pages. It need not be in the view. NULL for random folds, or if the rows' order is their
     * time.
     */
    const char *split_by;

    /* Or the caller's own, of which one fold is enough: `folds` views of the dataset in each. */
    pgw_dataset *const *training_sets;
    pgw_dataset *const *valid_sets;
} pgw_cv_options;

/* As pgw_train_check. */
PGW_API PGW_CHECKED pgw_status pgw_cv_check_sized(const pgw_cv_options *options, size_t size,
                                                  pgw_error *error);
PGW_WRAPPER pgw_status pgw_cv_check(const pgw_cv_options *options, pgw_error *error)
{
    return pgw_cv_check_sized(options, sizeof *options, error);
}

/*
 * Trains a model for each fold on the rows of the others, in the same passes, and scores it on its
 * own. `training` has no validation sets, path or on_round; its early_stopping goes by the mean
 * over the folds, and cuts every model to that best round. `models` is NULL or has room for each
 * fold's; a failure leaves it as it was.
 */
PGW_API PGW_CHECKED pgw_status pgw_cross_validate_sized(pgw_dataset *dataset,
                                                        const pgw_train_options *training,
                                                        size_t training_size,
                                                        const pgw_cv_options *options, size_t size,
                                                        pgw_model **models, pgw_error *error);
PGW_WRAPPER pgw_status pgw_cross_validate(pgw_dataset *dataset, const pgw_train_options *training,
                                          const pgw_cv_options *options, pgw_model **models,
                                          pgw_error *error)
{
    return pgw_cross_validate_sized(dataset, training, sizeof *training, options, sizeof *options,
                                    models, error);
}

/*
 * For an engine with the threads and the device of the dataset's, that holds what that holds now.
 * Trees of more than 8 levels can outgrow the least. The device's are 0 without one.
 */
typedef struct pgw_budgets {
    uint64_t least_bytes;    /* below which training is refused */
    uint64_t resident_bytes; /* which holds every page beside all that the plan could use */
    uint64_t device_least_bytes;
    uint64_t device_resident_bytes;
} pgw_budgets;

/*
 * Plans as pgw_train would, but takes none of the large memory, and reads and makes no page. Fails
 * as that does for wrong options or metadata, and with PGW_ERR_INPUT if its pages are yet to be
 * made.
 */
PGW_API PGW_CHECKED pgw_status pgw_train_budgets_sized(pgw_dataset *dataset,
                                                       const pgw_train_options *options,
                                                       size_t size, pgw_budgets *budgets,
                                                       size_t budgets_size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_train_budgets(pgw_dataset *dataset, const pgw_train_options *options,
                                         pgw_budgets *budgets, pgw_error *error)
{
    return pgw_train_budgets_sized(dataset, options, sizeof *options, budgets, sizeof *budgets,
                                   error);
}

/* Writes JSON that XGBoost loads. The file is replaced as pgw_output_write does it. */
PGW_API PGW_CHECKED pgw_status pgw_model_save(const pgw_model *model, const char *path,
                                              pgw_error *error);
PGW_API PGW_CHECKED pgw_status pgw_model_load(pgw_engine *engine, const char *path,
                                              pgw_model **model, pgw_error *error);
PGW_API void pgw_model_close(pgw_model *model);

/* Whether `path` begins as the files of pgw_model_save do, be the model in it whole or not. */
PGW_API bool pgw_is_model(const char *path);

/*
 * The engine whose budget it is on, valid while the model is. A model holds no thread or
 * descriptor, and does not make a closed engine keep its own.
 */
PGW_API pgw_engine *pgw_model_engine(const pgw_model *model);

/* The training set's names. Pass it as pgw_build_options.schema to read files for prediction. */
PGW_API const pgw_schema *pgw_model_schema(const pgw_model *model);

/* As pgw_train_options.objective names it. */
PGW_API const char *pgw_model_objective(const pgw_model *model);

/* The margins that each row has: 1, unless it has several classes or quantiles. */
PGW_API uint32_t pgw_model_outputs(const pgw_model *model);

/* Values that pgw_predict gives for each row: the outputs, but one class for multi:softmax. */
PGW_API uint32_t pgw_prediction_width(const pgw_model *model, bool margins);

/* The rounds whose trees the model has. */
PGW_API uint32_t pgw_model_rounds(const pgw_model *model);

/* False without early stopping; or else gives the best round so far, from 0, and its score. */
PGW_API bool pgw_model_best(const pgw_model *model, uint32_t *round, double *score);

/* -1 if a logistic loss was trained on the labels -1 and 1, and otherwise 0. */
PGW_API int32_t pgw_model_negative_label(const pgw_model *model);

/* Collective. Fails unless all ranks of `engine` give the same model, as pgw_evaluate does. */
PGW_API PGW_CHECKED pgw_status pgw_ranks_compare_models(pgw_engine *engine, const pgw_model *model,
                                                        pgw_error *error);

typedef struct pgw_predict_options {
    bool margins; /* the sums of the leaves, before the objective's transform */
    /* Takes consecutive rows, each of pgw_prediction_width. A failure ends the prediction. */
    pgw_status (*on_rows)(void *context, uint64_t base_row, uint32_t rows, const float *values,
                          pgw_error *error);
    void *context;

    /* A model that was trained with base margins then takes rows without, from its base score. */
    bool no_base_margin;
    bool reserved[7];
} pgw_predict_options;

/*
 * Predicts from the dataset's raw pages, in row order. Features and categories are matched by
 * name where both sides have names; a category that the model never saw counts as missing.
 *
 * Without raw pages the bins serve, with the same result, if every threshold of the model is one of
 * the dataset's cuts: as in the training set, and in any set that has it as reference.
 *
 * If the dataset's engine has PGW_DEVICE_CUDA, the trees are walked there, again with the same
 * result. The bins are then Ellpack pages, which are made if they are absent.
 */
PGW_API PGW_CHECKED pgw_status pgw_predict_sized(const pgw_model *model, pgw_dataset *dataset,
                                                 const pgw_predict_options *options, size_t size,
                                                 pgw_error *error);
PGW_WRAPPER pgw_status pgw_predict(const pgw_model *model, pgw_dataset *dataset,
                                   const pgw_predict_options *options, pgw_error *error)
{
    return pgw_predict_sized(model, dataset, options, sizeof *options, error);
}

/*
 * Scores what pgw_predict would give against the dataset's labels. `names` is as
 * pgw_train_options.eval_metric.
 */
PGW_API PGW_CHECKED pgw_status pgw_evaluate(const pgw_model *model, pgw_dataset *dataset,
                                            const char *const *names,
                                            pgw_metric metrics[PGW_METRICS_MAX], uint32_t *count,
                                            pgw_error *error);

typedef struct pgw_evaluate_options {
    const char *const *names;
    bool no_base_margin; /* as in pgw_predict_options */
    bool reserved[7];
} pgw_evaluate_options;

/* The same, with options. */
PGW_API PGW_CHECKED pgw_status pgw_evaluate_with_sized(const pgw_model *model, pgw_dataset *dataset,
                                                       const pgw_evaluate_options *options,
                                                       size_t size,
                                                       pgw_metric metrics[PGW_METRICS_MAX],
                                                       uint32_t *count, pgw_error *error);
PGW_WRAPPER pgw_status pgw_evaluate_with(const pgw_model *model, pgw_dataset *dataset,
                                         const pgw_evaluate_options *options,
                                         pgw_metric metrics[PGW_METRICS_MAX], uint32_t *count,
                                         pgw_error *error)
{
    return pgw_evaluate_with_sized(model, dataset, options, sizeof *options, metrics, count, error);
}

/* Of the splits on a feature: their number, their mean gain and hessian, and the sums of those. */
typedef struct pgw_importance {
    uint64_t weight;
    double gain;
    double cover;
    double total_gain;
    double total_cover;
} pgw_importance;

/* Fills one entry for each feature of pgw_model_schema; with zeros, if no tree splits on it. */
PGW_API PGW_CHECKED pgw_status pgw_model_importance_sized(const pgw_model *model,
                                                          pgw_importance *features, size_t size,
                                                          pgw_error *error);
PGW_WRAPPER pgw_status pgw_model_importance(const pgw_model *model, pgw_importance *features,
                                            pgw_error *error)
{
    return pgw_model_importance_sized(model, features, sizeof *features, error);
}

#ifdef __cplusplus
}
#endif

#endif
