/*
 * Options by name, for a front end: a command, a language binding, a configuration file. A table
 * describes the members of one options struct, and pgw_option_set fills one from text.
 *
 *     const pgw_option *eta = pgw_option_find(pgw_train_option, "learning_rate");
 *     PGW_TRY(pgw_option_set(eta, &train_options, "0.1", error));
 *
 * The libraries' messages put an option's name between backquotes, as in `max_bin`, so that a front
 * end can spell it its own way.
 */
#ifndef PAGEWOOD_OPTIONS_H
#define PAGEWOOD_OPTIONS_H

#include <pagewood/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With the type of the member. */
typedef enum pgw_option_type {
    PGW_OPTION_FLAG,     /* bool, which naming it sets */
    PGW_OPTION_SWITCH,   /* bool, given as true or false */
    PGW_OPTION_CONSTANT, /* an enum, which naming it sets to `least` */
    PGW_OPTION_CHOICE,   /* an enum: `placeholder` has the names of 0, 1, ... between bars */
    PGW_OPTION_TEXT,     /* const char * */
    PGW_OPTION_LETTER,   /* char; "tab" and "space" name those */
    PGW_OPTION_COUNT,    /* uint32_t, from `least` to `most` */
    PGW_OPTION_INTEGER,  /* uint64_t */
    PGW_OPTION_SIZE,     /* uint64_t, in bytes */
    PGW_OPTION_REAL,     /* double, finite */
    PGW_OPTION_DEVICE,   /* all of pgw_engine_options, whose device and its number are set */

    /* The front end sets these itself. */
    PGW_OPTION_TEXTS,    /* const char *const *, ending with NULL */
    PGW_OPTION_LIST,     /* likewise, and no item has a comma */
    PGW_OPTION_CALLBACK, /* a pointer to a function */
} pgw_option_type;

/* The work that an option bears on. The bits from PGW_FOR_FRONT_END up are free. */
enum {
    PGW_FOR_ENGINE = 1 << 0,
    PGW_FOR_READING = 1 << 1,
    PGW_FOR_BUILDING = 1 << 2, /* any cache, */
    PGW_FOR_KEEPING = 1 << 3,  /* or one that outlives the run */
    PGW_FOR_CUTS = 1 << 4,     /* choosing among a cache's sets of cuts */
    PGW_FOR_TRAINING = 1 << 5,
    PGW_FOR_OBJECTIVE = 1 << 6, /* training, under some objectives */
    PGW_FOR_ONE_MODEL = 1 << 7, /* training, but not cross-validation */
    PGW_FOR_PLANNING = 1 << 8,  /* the budget that training needs */
    PGW_FOR_PREDICTING = 1 << 9,
    PGW_FOR_EVALUATING = 1 << 10,
    PGW_FOR_FRONT_END = 1 << 16,
};

/* Gives names by place, and NULL beyond the last. */
typedef const char *pgw_choices(size_t place);

/* Members may be added at the end. */
typedef struct pgw_option {
    const char *name; /* with underscores */
    pgw_option_type type;
    unsigned uses;           /* of PGW_FOR_ */
    size_t offset;           /* in its options struct */
    const char *placeholder; /* for its value, as in "N"; NULL if it takes none */
    const char *help;
    const char *fallback;   /* the default, in words; or NULL */
    const char *range;      /* likewise the values that the library accepts, */
    pgw_choices *choices;   /* or those of a text or a list's items */
    const char *aliases[4]; /* up to a NULL */
    uint32_t least;
    uint32_t most;
    bool takes_auto; /* a real, which "auto" sets to NaN */
} pgw_option;

/* Gives options by place, and NULL beyond the last. They last as long as the library. */
typedef const pgw_option *pgw_option_table(size_t place);

/* Of pgw_engine_options, pgw_file_options and pgw_build_options. boost.h has pgw_train_option. */
PGW_API const pgw_option *pgw_engine_option(size_t place);
PGW_API const pgw_option *pgw_file_option(size_t place);
PGW_API const pgw_option *pgw_build_option(size_t place);

/* By name or alias, in which a dash may stand for an underscore; or NULL. */
PGW_API const pgw_option *pgw_option_find(pgw_option_table *table, const char *name);

/*
 * Sets the member of `options`, the struct of the option's table. Numbers have a decimal point in
 * any locale. A text is not copied. The call that takes the struct checks `range` and `choices`.
 */
PGW_API PGW_CHECKED pgw_status pgw_option_set(const pgw_option *option, void *options,
                                              const char *text, pgw_error *error);

#define PGW_CHOICES_BYTES 512

/* Writes "a, b or c", with `conjunction` for "or", and returns `text`. */
PGW_API const char *pgw_list_choices(pgw_choices *choices, const char *conjunction,
                                     char text[PGW_CHOICES_BYTES]);

#ifdef __cplusplus
}
#endif

#endif
