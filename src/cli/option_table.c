/* Every option, and the help that lists them. The library checks the ranges of training options. */
#include "options.h"

#include <stdio.h>

/* clang-format off */
#define OPTION(in_groups, of_type, long_name, shown_value, field, ...)                            \
    {.groups = (in_groups), .type = (of_type), .name = (long_name), .value = (shown_value),       \
     .offset = offsetof(cli_options, field), .help = __VA_ARGS__}

const option option_table[] = {
    OPTION(OUTPUT, TEXT, "output", "PATH", output, "where the result goes", .letter = 'o'),

    OPTION(FOLDING, COUNT, "folds", "K", folds,
           "the number of folds (5)", .least = 2, .most = PGW_CV_FOLDS_MAX),
    OPTION(TRAINING | PLANNING, TEXT, "objective", "NAME", train.objective,
           "reg:squarederror (default), binary:logistic,\nmulti:softprob, count:poisson, "
           "rank:ndcg,\nrank:pairwise or survival:aft"),
    OPTION(TRAINING | PLANNING, COUNT, "num-class", "N", train.num_class,
           "classes of multi:softprob (as the labels show)", .most = PGW_CLASSES_MAX),
    OPTION(TRAINING, COUNT, "rounds", "N", train.rounds,
           "boosting rounds (100)", .most = UINT32_MAX),
    OPTION(TRAINING | PLANNING, COUNT, "max-depth", "N", train.max_depth,
           "depth of a tree (6)", .most = UINT32_MAX),
    OPTION(TRAINING, REAL, "eta", "X", train.eta, "learning rate (0.3)"),
    OPTION(TRAINING, REAL, "lambda", "X", train.reg_lambda, "L2 penalty on leaves (1)"),
    OPTION(TRAINING, REAL, "alpha", "X", train.reg_alpha, "L1 penalty on leaves (0)"),
    OPTION(TRAINING, REAL, "gamma", "X", train.gamma, "least gain of a split (0)"),
    OPTION(TRAINING, REAL, "min-child-weight", "X", train.min_child_weight,
           "least sum of hessians in a child (1)"),
    OPTION(TRAINING, REAL, "max-delta-step", "X", train.max_delta_step,
           "largest weight of a leaf, before eta (0: no limit;\n0.7 for count:poisson)"),
    OPTION(TRAINING, REAL, "base-score", "X", train.base_score,
           "the prediction before any tree (from the labels)"),
    OPTION(TRAINING, REAL, "scale-pos-weight", "X", train.scale_pos_weight,
           "weight of binary:logistic's positive rows (1)"),
    OPTION(TRAINING, TEXT, "aft-loss-distribution", "NAME", train.aft_loss_distribution,
           "normal (default), logistic or extreme"),
    OPTION(TRAINING, REAL, "aft-loss-distribution-scale", "X", train.aft_loss_distribution_scale,
           "the scale of that distribution (1)"),
    OPTION(TRAINING, TEXT, "lambdarank-pair-method", "NAME", train.lambdarank_pair_method,
           "topk (default) pairs a query's top rows with all;\nmean draws partners for each row"),
    OPTION(TRAINING, COUNT, "lambdarank-num-pair-per-sample", "N",
           train.lambdarank_num_pair_per_sample,
           "those top rows (32), or partners (1)", .least = 1, .most = UINT32_MAX),
    OPTION(TRAINING, SWITCH, "lambdarank-normalization", "true|false",
           train.lambdarank_normalization, "damp queries that have many pairs (true)"),
    OPTION(TRAINING, SWITCH, "lambdarank-score-normalization", "true|false",
           train.lambdarank_score_normalization, "damp pairs whose margins are far apart (true)"),
    OPTION(TRAINING, SWITCH, "ndcg-exp-gain", "true|false", train.ndcg_exp_gain,
           "a label's gain is 2^label - 1, not itself (true)"),
    OPTION(TRAINING, COUNT, "max-cat-to-onehot", "N", train.max_cat_to_onehot,
           "with fewer categories, split one from the rest (4)", .most = UINT32_MAX),
    OPTION(TRAINING, COUNT, "max-cat-threshold", "N", train.max_cat_threshold,
           "bound on the categories that a split lists (64)", .most = UINT32_MAX),
    OPTION(TRAINING | PLANNING, REAL, "subsample", "X", train.subsample, "share of rows in a round (1)"),
    OPTION(TRAINING, TEXT, "sampling-method", "NAME", train.sampling_method,
           "uniform (default) or gradient_based"),
    OPTION(TRAINING | PLANNING, REAL, "colsample-bytree", "X", train.colsample_bytree,
           "share of features in a tree (1)"),
    OPTION(TRAINING, REAL, "colsample-bylevel", "X", train.colsample_bylevel,
           "share of those in a level (1)"),
    OPTION(TRAINING, REAL, "colsample-bynode", "X", train.colsample_bynode,
           "share of those in a node (1)"),
    OPTION(TRAINING, LIST, "feature-weights", "X,...", feature_weights,
           "each feature's weight in that sampling (equal)"),
    OPTION(TRAINING, INTEGER, "seed", "N", train.seed, "seed of the sampling (0)"),
    OPTION(TRAINING | PLANNING, TEXTS, "valid", "DATA", valid,
           "score this after each round; repeat for more files", .unless = FOLDING),
    OPTION(TRAINING | PLANNING, REAL, "holdout", "SHARE", holdout,
           "or score this share of the rows or queries, drawn\nby --seed, and train on the rest",
           .unless = FOLDING),
    OPTION(TRAINING | PLANNING | EVALUATING, LIST, "metric", "NAME,...", metrics,
           "rmse, mae, logloss, error, mlogloss, merror, auc,\nndcg, ndcg@K, aft-nloglik or poisson-nloglik\n"
           "(the objective's own)"),
    OPTION(TRAINING | PLANNING, TEXT, "init-model", "FILE", init_model,
           "add --rounds more to this model, under its objective"),
    OPTION(TRAINING, COUNT, "early-stopping", "N", train.early_stopping,
           "stop after N rounds without a better last metric,\nand keep the rounds up to the best",
           .least = 1, .most = UINT32_MAX),
    OPTION(TRAINING, COUNT, "checkpoint", "N", train.checkpoint_rounds,
           "save the model every N rounds, and when stopped", .least = 1, .most = UINT32_MAX,
           .unless = FOLDING),
    OPTION(TRAINING, FLAG, "resume", NULL, train.resume,
           "go on from the model at -o, if there is one", .unless = FOLDING),

    OPTION(TRAINING | PLANNING | SCANNING | PREDICTING | EVALUATING, TEXT, "rows", "A:B", rows,
           "only the rows from A to before B, counted from 0;\neither may be left out"),
    OPTION(TRAINING | PLANNING | SCANNING, LIST, "features", "COL,...", features,
           "only these features: names, numbers from 0, or\nranges such as 3-7"),

    OPTION(SCANNING, CHOICE, "kind", "sparse|ghist|columns|ellpack", kind,
           "the pages, which are made if need be (ghist,\nor ellpack on a GPU)"),
    OPTION(SCANNING, COUNT, "passes", "N", passes,
           "passes over the pages (1)", .least = 1, .most = 1000000),

    OPTION(VERIFYING, FLAG, "repair", NULL, repair,
           "rebuild damaged binned pages and cuts from the\nsound pages"),

    OPTION(TRAINING | PREDICTING | EVALUATING, FLAG, "no-base-margin", NULL, train.no_base_margin,
           "let a model that had base margins take rows without"),
    OPTION(PREDICTING, FLAG, "margins", NULL, margins, "print margins, before the objective's transform"),
    OPTION(PREDICTING, FLAG, "classes", NULL, classes, "print each row's likeliest class, by name"),

    OPTION(READING, CHOICE, "format", "auto|csv|libsvm|npy", file.format,
           "csv covers any delimited text (auto)"),
    OPTION(READING, TEXT, "encoding", "NAME", file.encoding,
           "the text's encoding, as iconv names it (UTF-8)"),
    OPTION(READING, LETTER, "delimiter", "CHAR", file.delimiter,
           "between fields: a character, tab or space (detected)"),
    OPTION(READING, COUNT, "first-line", "N", file.first_line,
           "pass over the lines above this one (detected)", .least = 1, .most = UINT32_MAX),
    OPTION(READING, CONSTANT, "header", NULL, file.header,
           "the first line names the columns (detected)", .least = PGW_HEADER_PRESENT),
    OPTION(READING, CONSTANT, "no-header", NULL, file.header,
           "the first line is data", .least = PGW_HEADER_ABSENT),
    OPTION(READING, TEXT, "label", "COL", file.label,
           "the label's column: a name, or a number from 0"),
    OPTION(READING, TEXT, "weight", "COL", file.weight, "the column of row weights"),
    OPTION(READING, TEXT, "qid", "COL", file.qid, "the column that names each row's query"),
    OPTION(READING, TEXT, "label-lower-bound", "COL", file.label_lower_bound,
           "the column of a censored label's lower bound"),
    OPTION(READING, TEXT, "label-upper-bound", "COL", file.label_upper_bound,
           "the column of its upper bound, which may be inf"),
    OPTION(READING, TEXT, "base-margin", "COL", file.base_margin,
           "the column of margins that rows start from"),
    OPTION(READING, LIST, "ignore", "COL,...", ignore, "columns to leave out"),
    OPTION(READING, LIST, "categorical", "COL,...", categorical,
           "columns whose numbers are categories"),
    OPTION(READING, TEXTS, "missing", "TOKEN", missing,
           "one more token that means missing; may be repeated"),
    OPTION(READING, TEXTS, "not-missing", "TOKEN", not_missing,
           "a usual missing token, such as NA, that is a value"),
    OPTION(READING, CHOICE, "decimal", "auto|point|comma", file.decimal,
           "the decimal mark, where 1,234 or 1.234 is unclear"),
    OPTION(READING, CHOICE, "date-order", "auto|dmy|mdy|ymd", file.date_order,
           "day, month and year, where 01/02/03 is unclear"),
    OPTION(READING, FLAG, "drop-unlabeled", NULL, file.drop_unlabeled,
           "skip rows without a label, rather than refuse them"),

    OPTION(BUILDING | DROPPING, COUNT, "max-bin", "N", build.max_bin,
           "most bins of a numeric feature (256); for drop,\nthe cuts to use (the cache's first)",
           .least = 2, .most = PGW_MAX_BIN_MAX),
    OPTION(BUILDING, COUNT, "page-rows", "N", build.page_rows,
           "rows in a page (about 4M of values)", .least = 1, .most = PGW_PAGE_ROWS_MAX),
    OPTION(INGESTING, TEXT, "ref", "CACHE", reference,
           "take features and cuts from this cache, as a\nvalidation set must"),
    OPTION(INGESTING, FLAG, "no-raw", NULL, build.no_raw, "keep only the bins, not the raw values"),
    OPTION(INGESTING, FLAG, "append", NULL, append, "add the rows to the cache, which keeps its cuts"),
    OPTION(INGESTING, FLAG, "force", NULL, build.force,
           "build though the cache is up to date or has appended\nrows; or append rows that it has already"),

    OPTION(GENERAL, SIZE, "memory", "SIZE", engine.memory_bytes,
           "the budget, as in 512M or 1.5G (half of what is free)"),
    OPTION(GENERAL, COUNT, "threads", "N", engine.threads,
           "threads that compute (one for each processor)", .least = 1, .most = 1024),
    OPTION(GENERAL, CHOICE, "io", "auto|uring|threads", engine.io, "the I/O back end (auto)"),
    OPTION(GENERAL, CHOICE, "isa", "auto|plain|avx2|avx512", engine.isa,
           "the instruction set (auto)"),
    OPTION(GENERAL, DEVICE, "device", "cpu|cuda[:N]", engine, "where to compute (cpu)"),
    OPTION(GENERAL, SIZE, "device-memory", "SIZE", engine.device_memory_bytes,
           "the GPU's budget (half of what it has free)"),
    OPTION(GENERAL, TEXT, "scratch", "DIR", engine.scratch_dir,
           "for temporary files (the cache, $TMPDIR or /var/tmp)"),
    OPTION(GENERAL, TEXT, "trace", "FILE", engine.trace_path,
           "write what the engine does, for Perfetto to show"),
    OPTION(GENERAL, FLAG, "json", NULL, json, "print the result as one JSON object"),
    OPTION(GENERAL, FLAG, "quiet", NULL, quiet, "no progress and no summary", .letter = 'q'),
    OPTION(GENERAL, FLAG, "help", NULL, help, "print this help", .letter = 'h'),
    {0},
};
/* clang-format on */

#define HELP_COLUMN 27

static const char *heading(option_group group)
{
    switch (group) {
    case READING:
        return "Reading files";
    case BUILDING:
    case INGESTING:
        return "Making pages";
    case GENERAL:
        return "General";
    default:
        return "Options";
    }
}

static void print_option(const option *entry)
{
    int column = entry->letter ? printf("  -%c, ", entry->letter) : printf("  ");

    column +=
        printf("--%s%s%s", entry->name, entry->value ? " " : "", entry->value ? entry->value : "");
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    for (const char *at = entry->help; *at; at++)
        printf("%c%*s", *at, *at == '\n' ? HELP_COLUMN : 0, "");
    putchar('\n');
}

void options_print(unsigned groups)
{
    const char *section = NULL;

    for (const option *entry = option_table; entry->name; entry++) {
        option_group group = option_group_in(entry, groups);

        if (!group)
            continue;
        if (heading(group) != section) {
            section = heading(group);
            printf("\n%s:\n", section);
        }
        print_option(entry);
    }
}
