/* The tables of foreign.h, as of LightGBM 4.7 and XGBoost 3.4. docs/migrating.md follows them. */
#include "parameter/foreign.h"

#include <string.h>
#include <strings.h>

/* clang-format off */
#define LIST(...) (const char *const[]){__VA_ARGS__, NULL}

#define IS(option) .becomes = (option)
#define UNLESS(...) .neutral = LIST(__VA_ARGS__)
#define ONLY(...) .neutral = LIST(__VA_ARGS__)
#define HARMLESS .neutral = LIST(PGW_ANY_VALUE)
#define INSTEAD(words) .advice = (words)

#define NO_DART INSTEAD("there is no DART")
#define NO_GOSS INSTEAD("the nearest to GOSS is `sampling_method` gradient_based, with a "          \
                        "`subsample` of top_rate plus other_rate")
#define NO_LINEAR INSTEAD("there are no linear models or leaves")
#define OF_PREDICTION INSTEAD("it is no parameter of training")
#define OF_RANKS INSTEAD("several machines are started by mpirun")
#define ONE_GPU INSTEAD("give `device` cuda:N")

static const pgw_foreign_parameter lightgbm_parameters[] = {
    {LIST("objective_type", "app", "application", "loss"), IS("objective")},
    {LIST("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_rounds",
          "nrounds", "max_iter"), IS("rounds")},
    {LIST("shrinkage_rate"), IS("eta")},
    {LIST("num_leaves", "num_leaf", "max_leaf", "max_leaf_nodes"), IS("num_leaves")},
    {LIST("min_child_samples", "min_data", "min_data_per_leaf", "min_samples_leaf"),
     IS("min_data_in_leaf")},
    {LIST("min_sum_hessian_in_leaf", "min_sum_hessian_per_leaf", "min_sum_hessian", "min_hessian"),
     IS("min_child_weight")},
    {LIST("min_gain_to_split", "min_split_gain"), IS("gamma")},
    {LIST("lambda_l1", "l1_regularization"), IS("alpha")},
    {LIST("lambda_l2", "l2_regularization"), IS("lambda")},
    {LIST("max_tree_output", "max_leaf_output"), IS("max_delta_step")},
    {LIST("bagging_fraction", "sub_row", "bagging"), IS("subsample")},
    {LIST("feature_fraction", "sub_feature"), IS("colsample_bytree")},
    {LIST("feature_fraction_bynode", "sub_feature_bynode"), IS("colsample_bynode")},
    {LIST("mc", "monotone_constraint", "monotonic_cst"), IS("monotone_constraints")},
    {LIST("max_bins"), IS("max_bin")},
    {LIST("num_classes"), IS("num_class")},
    {LIST("boost_from_average"), UNLESS("true"), IS("boost_from_average")},
    {LIST("lambdarank_truncation_level"), UNLESS("30"), IS("lambdarank_num_pair_per_sample")},
    {LIST("lambdarank_norm"), UNLESS("true"), IS("lambdarank_norm")},
    {LIST("random_seed"), IS("seed")},
    {LIST("bagging_seed", "bagging_fraction_seed"), UNLESS("3"), IS("seed")},
    {LIST("feature_fraction_seed"), UNLESS("2"), IS("seed")},
    {LIST("metrics", "metric_types"), IS("metric")},
    {LIST("eval_at", "ndcg_eval_at", "ndcg_at", "map_eval_at", "map_at"), UNLESS(""),
     IS("eval_at")},
    {LIST("first_metric_only"), UNLESS("false"), IS("first_metric_only")},
    {LIST("is_provide_training_metric", "training_metric", "is_training_metric", "train_metric"),
     UNLESS("false"), IS("score_training")},
    {LIST("early_stopping_round", "n_iter_no_change"), IS("early_stopping")},
    {LIST("snapshot_freq", "save_period"), UNLESS("-1", "0"), IS("checkpoint")},
    {LIST("num_threads", "num_thread", "nthreads"), IS("threads")},
    {LIST("device_type"), IS("device")},

    /* Of speed, memory and printing; or seeds of draws that are never made here. */
    {LIST("verbosity", "verbose", "metric_freq", "output_freq", "saved_feature_importance_type",
          "deterministic", "force_col_wise", "force_row_wise", "histogram_pool_size",
          "hist_pool_size", "is_enable_sparse", "is_sparse", "enable_sparse", "sparse",
          "enable_bundle", "is_enable_bundle", "bundle", "feature_pre_filter", "two_round",
          "two_round_loading", "use_two_round_loading", "precise_float_parser", "gpu_use_dp",
          "bin_construct_sample_cnt", "subsample_for_bin", "data_random_seed", "data_seed",
          "drop_seed", "extra_seed", "objective_seed"), HARMLESS},

    {LIST("boosting", "boosting_type", "boost"), ONLY("gbdt", "gbrt"),
     INSTEAD("the nearest to goss is `sampling_method` gradient_based; there is no dart or rf")},
    {LIST("data_sample_strategy"), ONLY("bagging"), NO_GOSS},
    {LIST("top_rate"), ONLY("0.2"), NO_GOSS},
    {LIST("other_rate"), ONLY("0.1"), NO_GOSS},
    {LIST("drop_rate", "rate_drop"), ONLY("0.1", "0"), NO_DART},
    {LIST("skip_drop"), ONLY("0.5", "0"), NO_DART},
    {LIST("max_drop"), ONLY("50"), NO_DART},
    {LIST("xgboost_dart_mode", "uniform_drop"), ONLY("false"), NO_DART},
    {LIST("linear_tree", "linear_trees"), ONLY("false"), NO_LINEAR},
    {LIST("linear_lambda"), ONLY("0"), NO_LINEAR},
    {LIST("is_unbalance", "unbalance", "unbalanced_sets"), ONLY("false"),
     INSTEAD("give `scale_pos_weight`, as the negative rows divided by the positive ones")},
    {LIST("class_weight"), ONLY(""), INSTEAD("give the rows a `weight`, or `scale_pos_weight`")},
    {LIST("pos_bagging_fraction", "pos_sub_row", "pos_subsample", "pos_bagging",
          "neg_bagging_fraction", "neg_sub_row", "neg_subsample", "neg_bagging"), ONLY("1"),
     INSTEAD("`subsample` with `sampling_method` gradient_based keeps most rows of a rare class")},
    {LIST("bagging_by_query"), ONLY("false"),
     INSTEAD("ranking draws whole queries if `subsample_freq` is above 1")},
    {LIST("extra_trees", "extra_tree"), ONLY("false"), INSTEAD("the nearest is `colsample_bynode`")},
    {LIST("path_smooth"), ONLY("0"), INSTEAD("the nearest is `lambda`")},
    {LIST("early_stopping_min_delta"), ONLY("0"), INSTEAD("any better score counts")},
    {LIST("monotone_constraints_method", "monotone_constraining_method", "mc_method"),
     ONLY("basic"), INSTEAD("that keeps the same constraints")},
    {LIST("monotone_penalty", "monotone_splits_penalty", "ms_penalty", "mc_penalty",
          "cegb_penalty_split"), ONLY("0"), INSTEAD("`gamma` is the one penalty on splits")},
    {LIST("feature_contri", "feature_contrib", "fc", "fp", "feature_penalty",
          "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), ONLY(""),
     INSTEAD("the nearest is `feature_weights`, with `colsample_bynode`")},
    {LIST("cegb_tradeoff"), ONLY("1")},
    {LIST("forcedsplits_filename", "fs", "forced_splits_filename", "forced_splits_file",
          "forced_splits"), ONLY("")},
    {LIST("use_quantized_grad", "quant_train_renew_leaf"), ONLY("false")},
    {LIST("num_grad_quant_bins"), ONLY("4")},
    {LIST("stochastic_rounding"), ONLY("true")},
    {LIST("max_bin_by_feature", "forcedbins_filename"), ONLY(""),
     INSTEAD("`max_bin` is for all features")},
    {LIST("min_data_in_bin"), ONLY("3", "1"), INSTEAD("lower `max_bin`")},
    {LIST("use_missing"), ONLY("true"), INSTEAD("fill the missing values in")},
    {LIST("zero_as_missing"), ONLY("false"), INSTEAD("read the data with `missing` 0")},
    {LIST("sigmoid"), ONLY("1")},
    {LIST("reg_sqrt"), ONLY("false"), INSTEAD("train on the roots of the labels")},
    {LIST("fair_c"), ONLY("1"), INSTEAD("the nearest is reg:pseudohubererror's `huber_slope`")},
    {LIST("poisson_max_delta_step"), ONLY("0.7"),
     INSTEAD("give count:poisson and `max_delta_step`, which bounds the leaves too")},
    {LIST("label_gain"), ONLY(""),
     INSTEAD("a gain is 2^label - 1, or with `ndcg_exp_gain` false the label itself")},
    {LIST("lambdarank_position_bias_regularization"), ONLY("0")},
    {LIST("multi_error_top_k"), ONLY("1")},
    {LIST("auc_mu_weights"), ONLY("")},

    {LIST("task", "task_type"), ONLY("train", "training")},
    {LIST("config", "config_file", "parser_config_file"), ONLY(""),
     INSTEAD("give the file's settings as options")},
    {LIST("data", "train", "train_data", "train_data_file", "data_filename"), ONLY(""),
     INSTEAD("the data is an argument")},
    {LIST("valid_data", "valid_data_file", "test", "test_data", "test_data_file",
          "valid_filenames"), ONLY(""), INSTEAD("give `valid`")},
    {LIST("input_model", "model_input", "model_in"), ONLY(""),
     INSTEAD("`init_model` takes a model of Pagewood's")},
    {LIST("output_model", "model_output", "model_out"), ONLY(""),
     INSTEAD("the command takes -o, and Python has Model.save")},
    {LIST("save_binary", "is_save_binary", "is_save_binary_file"), ONLY("false"),
     INSTEAD("ingest makes a cache")},
    {LIST("has_header"), ONLY("false"), INSTEAD("read the data with `header`")},
    {LIST("label_column"), ONLY(""), INSTEAD("read the data with `label`")},
    {LIST("weight_column"), ONLY(""), INSTEAD("read the data with `weight`")},
    {LIST("group_column", "group_id", "query_column", "query", "query_id"), ONLY(""),
     INSTEAD("read the data with `qid`")},
    {LIST("ignore_column", "ignore_feature", "blacklist"), ONLY(""),
     INSTEAD("read the data with `ignore`")},
    {LIST("categorical_feature", "cat_feature", "categorical_column", "cat_column",
          "categorical_features"), ONLY("auto", ""), INSTEAD("read the data with `categorical`")},

    {LIST("tree_learner", "tree", "tree_type", "tree_learner_type"),
     ONLY("serial", "feature", "feature_parallel", "data", "data_parallel"), OF_RANKS},
    {LIST("top_k", "topk"), ONLY("20", "0"), OF_RANKS},
    {LIST("num_machines", "num_machine"), ONLY("1"), OF_RANKS},
    {LIST("pre_partition", "is_pre_partition"), ONLY("false"), OF_RANKS},
    {LIST("local_listen_port", "local_port", "port"), ONLY("12400"), OF_RANKS},
    {LIST("time_out"), ONLY("120"), OF_RANKS},
    {LIST("machines", "workers", "nodes", "machine_list_filename", "machine_list_file",
          "machine_list", "mlist"), ONLY(""), OF_RANKS},
    {LIST("num_gpu"), ONLY("1"), INSTEAD("several GPUs are started by mpirun")},
    {LIST("gpu_platform_id", "gpu_device_id"), ONLY("-1", "0"), ONE_GPU},
    {LIST("gpu_device_id_list"), ONLY(""), ONE_GPU},

    {LIST("predict_raw_score", "is_predict_raw_score", "predict_rawscore", "raw_score",
          "predict_leaf_index", "is_predict_leaf_index", "leaf_index", "predict_contrib",
          "is_predict_contrib", "contrib", "predict_disable_shape_check", "pred_early_stop"),
     ONLY("false"), OF_PREDICTION},
    {LIST("start_iteration_predict"), ONLY("0"), OF_PREDICTION},
    {LIST("num_iteration_predict"), ONLY("-1"), OF_PREDICTION},
    {LIST("pred_early_stop_freq", "pred_early_stop_margin"), ONLY("10"), OF_PREDICTION},
    {LIST("refit_decay_rate"), ONLY("0.9"), OF_PREDICTION},
    {LIST("output_result", "predict_result", "prediction_result", "predict_name",
          "prediction_name", "pred_name", "name_pred", "convert_model", "convert_model_file",
          "convert_model_language"), ONLY(""), OF_PREDICTION},
    {0},
};

static const pgw_foreign_parameter xgboost_parameters[] = {
    {LIST("silent", "validate_parameters", "enable_categorical", "importance_type",
          "use_label_encoder", "predictor", "use_rmm", "max_cached_hist_node",
          "single_precision_histogram", "deterministic_histogram", "seed_per_iteration",
          "disable_default_eval_metric"), HARMLESS},

    {LIST("tree_method"), UNLESS("hist", "auto"), IS("tree_method")},
    {LIST("gpu_id"), ONLY("-1", "0"), ONE_GPU},
    {LIST("booster"), ONLY("gbtree"), INSTEAD("there is no DART, and no linear model")},
    {LIST("one_drop"), ONLY("false"), NO_DART},
    {LIST("sample_type"), ONLY("uniform"), NO_DART},
    {LIST("normalize_type"), ONLY("tree"), NO_DART},
    {LIST("feature_selector"), ONLY("cyclic"), NO_LINEAR},
    {LIST("multi_strategy"), ONLY("one_output_per_tree")},
    {LIST("process_type"), ONLY("default"), INSTEAD("`init_model` adds trees to a model")},
    {LIST("refresh_leaf"), ONLY("true")},
    {LIST("updater"), ONLY("", "grow_quantile_histmaker")},
    {LIST("lambdarank_unbiased"), ONLY("false")},
    {LIST("lambdarank_bias_norm"), ONLY("1", "2")},
    {LIST("feature_types"), ONLY(""), INSTEAD("read the data with `categorical`")},
    {LIST("callbacks"), ONLY(""), INSTEAD("give `early_stopping`, `checkpoint` or `on_round`")},
    {0},
};

#define SQUARED_ERROR "regression", "regression_l2", "l2", "mean_squared_error", "mse", "l2_root", \
                      "root_mean_squared_error"
#define ABSOLUTE_ERROR "regression_l1", "l1", "mean_absolute_error"
#define ONE_AGAINST_ALL "multiclassova", "multiclass_ova", "ova", "ovr"
#define XENDCG "rank_xendcg", "xendcg", "xe_ndcg", "xe_ndcg_mart", "xendcg_mart"
#define NONE "none", "null", "custom", "na"

static const pgw_foreign_value objectives[] = {
    {LIST(SQUARED_ERROR, "rmse", "reg:linear"), IS("reg:squarederror")},
    {LIST(ABSOLUTE_ERROR, "mae"), IS("reg:absoluteerror")},
    {LIST("quantile"), IS("reg:quantileerror"), .implies = {"quantile_alpha", "0.9"}},
    {LIST("poisson"), IS("count:poisson")},
    {LIST("gamma"), IS("reg:gamma")},
    {LIST("tweedie"), IS("reg:tweedie")},
    {LIST("binary"), IS("binary:logistic")},
    {LIST("cross_entropy", "xentropy"), IS("reg:logistic")},
    {LIST("multiclass", "softmax"), IS("multi:softprob")},
    {LIST("lambdarank"), IS("rank:ndcg"), .implies = {"lambdarank_num_pair_per_sample", "30"}},

    {LIST("huber", "fair"), INSTEAD("the nearest is reg:pseudohubererror, with `huber_slope`")},
    {LIST("mape", "mean_absolute_percentage_error"),
     INSTEAD("give reg:absoluteerror, and each row a `weight` of 1 / max(1, |label|)")},
    {LIST(ONE_AGAINST_ALL), INSTEAD("the nearest is multi:softprob")},
    {LIST("cross_entropy_lambda", "xentlambda"), INSTEAD("the nearest is reg:logistic")},
    {LIST(XENDCG), INSTEAD("the nearest is rank:ndcg")},
    {LIST(NONE), INSTEAD("leave it out, and give a function as `gradients`")},
    {LIST("binary:hinge"), INSTEAD("the nearest is binary:logistic")},
    {LIST("survival:cox"), INSTEAD("the nearest is survival:aft")},
    {LIST("reg:expectileerror"), INSTEAD("the nearest is reg:quantileerror")},
    {0},
};

static const pgw_foreign_value metrics[] = {
    {LIST(SQUARED_ERROR), IS("rmse")}, /* the root ranks rounds as the mean square does */
    {LIST(ABSOLUTE_ERROR), IS("mae")},
    {LIST("mean_absolute_percentage_error"), IS("mape")},
    {LIST("poisson"), IS("poisson-nloglik")},
    {LIST("gamma"), IS("gamma-nloglik")},
    {LIST("gamma_deviance"), IS("gamma-deviance")},
    {LIST("tweedie"), IS("tweedie-nloglik")},
    {LIST("binary_logloss", "binary", "cross_entropy", "xentropy"), IS("logloss")},
    {LIST("binary_error"), IS("error")},
    {LIST("multi_logloss", "multiclass", "softmax", ONE_AGAINST_ALL), IS("mlogloss")},
    {LIST("multi_error"), IS("merror")},
    {LIST("lambdarank", XENDCG), IS("ndcg")},
    {LIST("mean_average_precision"), IS("map")},
    {LIST(NONE), IS("")},

    {LIST("average_precision"), INSTEAD("the nearest is aucpr")},
    {LIST("auc_mu"), INSTEAD("the nearest is auc")},
    {LIST("huber", "fair"), INSTEAD("the nearest is mphe")},
    {LIST("r2"), INSTEAD("rmse ranks rounds alike")},
    {LIST("kullback_leibler", "kldiv", "cross_entropy_lambda", "xentlambda"),
     INSTEAD("the nearest is logloss")},
    {0},
};
/* clang-format on */

static bool lists(const char *const *names, const char *text)
{
    for (; *names; names++) {
        size_t at = 0;

        while (text[at] && (text[at] == '-' ? '_' : text[at]) == (*names)[at])
            at++;
        if (!text[at] && !(*names)[at])
            return true;
    }
    return false;
}

static const pgw_foreign_parameter *find_parameter(const pgw_foreign_parameter *row,
                                                   const char *name)
{
    while (row->names && !lists(row->names, name))
        row++;
    return row->names ? row : NULL;
}

/* LightGBM ignores the case of these. */
static const pgw_foreign_value *find_value(const pgw_foreign_value *row, const char *name)
{
    for (; row->names; row++)
        for (const char *const *known = row->names; *known; known++)
            if (strcasecmp(*known, name) == 0)
                return row;
    return NULL;
}

const pgw_foreign_parameter *pgw_lightgbm_parameter(const char *name)
{
    return find_parameter(lightgbm_parameters, name);
}

const pgw_foreign_parameter *pgw_xgboost_parameter(const char *name)
{
    return find_parameter(xgboost_parameters, name);
}

const pgw_foreign_value *pgw_foreign_objective(const char *name)
{
    return find_value(objectives, name);
}

const pgw_foreign_value *pgw_foreign_metric(const char *name)
{
    return find_value(metrics, name);
}

const char *pgw_foreign_name(size_t place, bool with_refused)
{
    const pgw_foreign_parameter *tables[] = {lightgbm_parameters, xgboost_parameters};

    for (size_t table = 0; table < 2; table++)
        for (const pgw_foreign_parameter *row = tables[table]; row->names; row++)
            for (const char *const *name = row->names; *name; name++)
                if ((with_refused || row->becomes || strcmp(*row->neutral, PGW_ANY_VALUE) == 0) &&
                    place-- == 0)
                    return *name;
    return NULL;
}
