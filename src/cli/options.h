/* The command line: one table describes every option, for both the parser and the help. */
#ifndef PGW_CLI_OPTIONS_H
#define PGW_CLI_OPTIONS_H

#include <pagewood/boost.h>
#include <pagewood/files.h>

/* Items are from malloc, and end with NULL. An empty list has no array. */
typedef struct text_list {
    char **items;
    size_t count;
} text_list;

typedef struct cli_options {
    text_list arguments; /* the words that are not options */
    const char *output;
    pgw_engine_options engine;
    bool json;
    bool quiet;
    bool help;

    pgw_file_options file; /* but for its lists, which follow */
    text_list ignore;
    text_list categorical;
    text_list missing;
    text_list not_missing;
    pgw_build_options build;
    const char *reference;
    bool append;

    pgw_train_options train;
    text_list feature_weights;
    text_list valid;
    text_list metrics;
    const char *init_model;
    uint32_t folds;

    const char *rows;
    text_list features;
    double holdout; /* NaN if it was not given */

    pgw_kind kind;
    uint32_t passes;
    bool margins;
    bool classes;
    bool repair;

    text_list shared_words;     /* the names and values of options that all ranks must have alike */
    const char *reading_option; /* the name of an option of READING that was given, or NULL */
} cli_options;

/* A command takes the options of some of these groups. */
typedef enum option_group {
    OUTPUT = 1 << 0,
    READING = 1 << 1,
    BUILDING = 1 << 2,
    INGESTING = 1 << 3,
    TRAINING = 1 << 4,
    SCANNING = 1 << 5,
    PREDICTING = 1 << 6,
    DROPPING = 1 << 7,
    VERIFYING = 1 << 8,
    GENERAL = 1 << 9,
    PLANNING = 1 << 12, /* those of TRAINING that bear on its budget */
    FOLDING = 1 << 13,
    EVALUATING = 1 << 14,
} option_group;

typedef enum option_type {
    FLAG,     /* bool */
    SWITCH,   /* bool, which is given as true or false */
    CONSTANT, /* an enum, which is set to `least` */
    CHOICE,   /* an enum: `value` lists the names of 0, 1, ... between bars */
    TEXT,     /* const char * */
    LETTER,   /* char; "tab" and "space" name those */
    TEXTS,    /* text_list, which gains an item each time */
    LIST,     /* likewise, but commas separate items */
    COUNT,    /* uint32_t, from `least` to `most` */
    INTEGER,  /* uint64_t */
    SIZE,     /* uint64_t, in bytes */
    REAL,     /* double, finite */
    DEVICE,   /* pgw_engine_options, whose device and its number are set */
} option_type;

typedef struct option {
    unsigned groups; /* of option_group; no command takes two of one option's groups */
    option_type type;
    const char *name;
    const char *value; /* what the help shows; NULL for an option that takes none */
    size_t offset;     /* in cli_options */
    const char *help;
    uint32_t least;
    uint32_t most;
    unsigned unless; /* a command that has one of these groups does not take it */
    char letter;     /* of the short form, if there is one */
} option;

/* The group by which a command of these groups takes the option, or 0. */
static inline unsigned option_group_in(const option *entry, unsigned groups)
{
    return entry->unless & groups ? 0 : entry->groups & groups;
}

/* Ends with a NULL name. */
extern const option option_table[];

#define OPTION_NAMES_MAX 256

/* Lists the names and aliases of these groups' options, or of all for 0, and counts them. */
size_t options_names(unsigned groups, const char *names[OPTION_NAMES_MAX]);

/* Prints the help for the options of these groups. */
void options_print(unsigned groups);

/* `words` ends with NULL and must outlive `options`, which must be freed even after a failure. */
PGW_CHECKED pgw_status options_parse(cli_options *options, unsigned groups, char **words,
                                     pgw_error *error);
void options_free(cli_options *options);

/*
 * The same in steps, for a caller that has names and values rather than words. options_set takes
 * one item of a list, commas and all; its `text` must outlive `options`.
 */
void options_begin(cli_options *options);
const option *options_find(const char *name, size_t length); /* without the dashes; or NULL */
PGW_CHECKED pgw_status options_set(cli_options *options, const option *entry, const char *text,
                                   pgw_error *error);
PGW_CHECKED pgw_status options_end(cli_options *options, pgw_error *error);

/* Whether all of `text` is a finite number. */
bool parse_real(const char *text, double *value);

#endif
