/* The command line: the libraries' tables of options and its own, for both the parser and the help.
 */
#ifndef PGW_CLI_OPTIONS_H
#define PGW_CLI_OPTIONS_H

#include <pagewood/boost.h>
#include <pagewood/files.h>

/* Items are from malloc, and end with NULL. An empty list has no array. */
typedef struct text_list {
    char **items;
    size_t count;
} text_list;

/* A validation set that is given by its files. */
typedef struct named_data {
    char *name;
    text_list paths;
} named_data;

typedef struct cli_options {
    text_list arguments; /* the words that are not options */
    const char *output;
    pgw_engine_options engine;
    bool json;
    bool quiet;
    bool help;

    pgw_file_options file; /* its lists, and that of `train`, are like text_list.items */
    pgw_build_options build;
    const char *reference;
    bool append;

    pgw_train_options train;
    text_list feature_weights;
    text_list valid;
    text_list valid_set;
    named_data sets[PGW_VALID_SETS_MAX]; /* of those two, in the order of scoring */
    uint32_t set_count;
    const char *init_model;
    pgw_cv_options folding;

    const char *rows;
    text_list features;
    double holdout; /* NaN if it was not given */

    pgw_kind kind;
    uint32_t passes;
    bool margins;
    bool classes;
    bool repair;

    text_list settings;         /* the names and values that pgw_translate is given */
    text_list translated;       /* the values that it gave, to which the structs point */
    text_list shared_words;     /* the names and values of options that all ranks must have alike */
    const char *reading_option; /* the name of an option for reading that was given, or NULL */
} cli_options;

/* A command takes the options for some uses: those of PGW_FOR_, and these. */
enum {
    FOR_OUTPUT = PGW_FOR_FRONT_END << 0,
    FOR_SCANNING = PGW_FOR_FRONT_END << 1,
    FOR_VERIFYING = PGW_FOR_FRONT_END << 2,
    FOR_FOLDING = PGW_FOR_FRONT_END << 3,
};

/* option_table.c */

/* An option, and where its struct lies in cli_options. */
typedef struct cli_option {
    const pgw_option *option;
    size_t base;
} cli_option;

/* In the order of the help. The option is NULL beyond the last, or if there is none. */
cli_option option_at(size_t place);
cli_option option_named(const char *name, size_t length);

/* Whether it is a parameter of LightGBM's or XGBoost's that no table has. */
bool is_foreign(const char *name, size_t length);

/* The name that a short form stands for, or NULL. */
const char *option_of_letter(char letter);

#define FLAG_BYTES 64

/* Writes a name with dashes for underscores, and returns `flag`. */
const char *dashed(const char *name, char flag[FLAG_BYTES]);

/* A library's message in the command's terms: `max_bin` becomes --max-bin. */
pgw_error with_flags(const char *message);

void options_print(unsigned uses);

/* options.c */

/* `words` ends with NULL and must outlive `options`, which must be freed even after a failure. */
PGW_CHECKED pgw_status options_parse(cli_options *options, unsigned uses, char **words,
                                     pgw_error *error);
void options_free(cli_options *options);

/* Whether all of `text` is a finite number. */
bool parse_real(const char *text, double *value);

#endif
