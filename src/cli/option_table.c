/* The command's own options, all options in one order, their spelling as flags, and the help. */
#include "options.h"

#include <stdio.h>
#include <string.h>

#define HELP_COLUMN 27
#define HELP_WIDTH 80

/* clang-format off */
#define OPTION(for_uses, of_type, key, shown, member, ...)                                         \
    {(key), PGW_OPTION_##of_type, (for_uses), offsetof(cli_options, member), (shown),              \
     .help = __VA_ARGS__}

#define FOR_MODELS (PGW_FOR_TRAINING | PGW_FOR_PLANNING)

static const pgw_option leading_options[] = {
    OPTION(FOR_OUTPUT, TEXT, "output", "PATH", output, "where the result goes"),
    OPTION(FOR_FOLDING, COUNT, "folds", "K", folding.folds,
           "the number of folds (5)", .least = 2, .most = PGW_CV_FOLDS_MAX),
    OPTION(FOR_FOLDING, CHOICE, "split", PGW_SPLIT_NAMES, folding.split,
           "deal rows by chance; keep groups whole; score each period by a model of those "
           "before; or take each row's fold from the data (random)"),
    OPTION(FOR_FOLDING, TEXT, "split_by", "COL", folding.split_by,
           "the feature that has the group, the time or the fold (for time, the rows' order)"),
    {0},
};

static const pgw_option trailing_options[] = {
    OPTION(PGW_FOR_TRAINING, LIST, "feature_weights", "X,...", feature_weights.items,
           "each feature's weight in column sampling (equal)"),
    OPTION(PGW_FOR_ONE_MODEL | PGW_FOR_PLANNING, TEXTS, "valid", "DATA", valid.items,
           "score this after each round; repeat for more files"),
    OPTION(PGW_FOR_ONE_MODEL | PGW_FOR_PLANNING, TEXTS, "valid_set", "NAME=DATA", valid_set.items,
           "a further set to score; repeat for more sets, or more files of one"),
    OPTION(PGW_FOR_ONE_MODEL | PGW_FOR_PLANNING, REAL, "holdout", "SHARE", holdout,
           "or score this share of the rows or queries, drawn by --seed, and train on the rest"),
    OPTION(FOR_MODELS, TEXT, "init_model", "FILE", init_model,
           "add --rounds more to this model, under its objective"),
    OPTION(FOR_MODELS | FOR_SCANNING | PGW_FOR_PREDICTING | PGW_FOR_EVALUATING, TEXT, "rows",
           "A:B", rows,
           "only the rows from A to before B, counted from 0; either may be left out"),
    OPTION(FOR_MODELS | FOR_SCANNING, LIST, "features", "COL,...", features.items,
           "only these features: names, numbers from 0, or ranges such as 3-7"),

    OPTION(FOR_SCANNING, CHOICE, "kind", "sparse|ghist|columns|ellpack", kind,
           "the pages, which are made if need be (ghist, or ellpack on a GPU)"),
    OPTION(FOR_SCANNING, COUNT, "passes", "N", passes,
           "passes over the pages (1)", .least = 1, .most = 1000000),
    OPTION(FOR_VERIFYING, FLAG, "repair", NULL, repair,
           "rebuild damaged binned pages and cuts from the sound pages"),
    OPTION(PGW_FOR_PREDICTING, FLAG, "margins", NULL, margins,
           "print margins, before the objective's transform"),
    OPTION(PGW_FOR_PREDICTING, FLAG, "classes", NULL, classes,
           "print each row's likeliest class, by name"),

    OPTION(PGW_FOR_KEEPING, TEXT, "ref", "CACHE", reference,
           "take features and cuts from this cache, as a validation set must"),
    OPTION(PGW_FOR_KEEPING, FLAG, "append", NULL, append,
           "add the rows to the cache, which keeps its cuts"),

    OPTION(PGW_FOR_ENGINE, FLAG, "json", NULL, json, "print the result as one JSON object"),
    OPTION(PGW_FOR_ENGINE, FLAG, "quiet", NULL, quiet, "no progress and no summary"),
    OPTION(PGW_FOR_ENGINE, FLAG, "help", NULL, help, "print this help"),
    {0},
};
/* clang-format on */

static const pgw_option *leading_option(size_t place)
{
    return leading_options[place].name ? &leading_options[place] : NULL;
}

static const pgw_option *trailing_option(size_t place)
{
    return trailing_options[place].name ? &trailing_options[place] : NULL;
}

static const struct {
    pgw_option_table *table;
    size_t base;
} tables[] = {
    {leading_option, 0},
    {pgw_train_option, offsetof(cli_options, train)},
    {pgw_file_option, offsetof(cli_options, file)},
    {pgw_build_option, offsetof(cli_options, build)},
    {pgw_engine_option, offsetof(cli_options, engine)},
    {trailing_option, 0},
};

cli_option option_at(size_t place)
{
    for (size_t t = 0; t < sizeof tables / sizeof *tables; t++)
        for (size_t i = 0; tables[t].table(i); i++)
            if (place-- == 0)
                return (cli_option){tables[t].table(i), tables[t].base};
    return (cli_option){0};
}

cli_option option_named(const char *name, size_t length)
{
    char key[FLAG_BYTES];

    snprintf(key, sizeof key, "%.*s", (int)length, name);
    for (size_t t = 0; t < sizeof tables / sizeof *tables; t++) {
        const pgw_option *option = pgw_option_find(tables[t].table, key);

        if (option && option->uses)
            return (cli_option){option, tables[t].base};
    }
    return (cli_option){0};
}

bool is_foreign(const char *name, size_t length)
{
    char key[FLAG_BYTES];
    char flag[FLAG_BYTES];

    snprintf(flag, sizeof flag, "%.*s", (int)length, name);
    dashed(flag, key);
    for (size_t place = 0; pgw_foreign_name(place, true); place++)
        if (strcmp(dashed(pgw_foreign_name(place, true), flag), key) == 0)
            return true;
    return false;
}

const char *option_of_letter(char letter)
{
    return letter == 'o' ? "output" : letter == 'q' ? "quiet" : letter == 'h' ? "help" : NULL;
}

const char *dashed(const char *name, char flag[FLAG_BYTES])
{
    snprintf(flag, FLAG_BYTES, "%s", name);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
    return flag;
}

pgw_error with_flags(const char *message)
{
    pgw_error spelled = {0};

    snprintf(spelled.message, sizeof spelled.message, "%s", message);
    for (char *at = spelled.message; *at; at++) {
        size_t length = *at == '`' ? strcspn(at + 1, "`") : 0;
        bool named = length && at[length + 1] &&
                     (option_named(at + 1, length).option || is_foreign(at + 1, length));

        if (*at == '"' && strchr(at + 1, '"')) {
            at = strchr(at + 1, '"'); /* the user's own text */
        } else if (named) {
            for (size_t i = length; i > 0; i--)
                at[i + 1] = (char)(at[i] == '_' ? '-' : at[i]);
            at[0] = at[1] = '-';
        }
    }
    return spelled;
}

/* From HELP_COLUMN on, in lines that break between words. */
static void print_wrapped(const char *text)
{
    for (int column = HELP_COLUMN; *text; text += *text == ' ') {
        int length = (int)strcspn(text, " ");

        if (column > HELP_COLUMN && column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", HELP_COLUMN, "") - 1;
        column += printf("%s%.*s", column > HELP_COLUMN ? " " : "", length, text);
        text += length;
    }
    putchar('\n');
}

static void print_option(const pgw_option *option)
{
    const char *shortened = option_of_letter(*option->name);
    const char *fallback = option->fallback;
    char flag[FLAG_BYTES];
    char choices[PGW_CHOICES_BYTES] = "";
    char help[2 * PGW_CHOICES_BYTES];
    int column = shortened && strcmp(shortened, option->name) == 0 ? printf("  -%c, ", *shortened)
                                                                   : printf("  ");

    column += printf("--%s", dashed(option->name, flag));
    if (option->placeholder)
        column += printf(" %s", option->placeholder);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    if (option->choices) {
        pgw_list_choices(option->choices, "or", choices);
        fallback = fallback ? fallback : option->choices(0);
    }
    snprintf(help, sizeof help, "%s%s%s%s%s%s", option->help, *choices ? ": " : "", choices,
             fallback ? " (" : "", fallback ? fallback : "", fallback ? ")" : "");
    printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(help);
}

void options_print(unsigned uses)
{
    static const struct {
        const char *heading;
        unsigned uses;
    } sections[] = {
        {"Options", ~(unsigned)(PGW_FOR_OBJECTIVE | PGW_FOR_READING | PGW_FOR_BUILDING |
                                PGW_FOR_KEEPING | PGW_FOR_ENGINE)},
        {"For some objectives", PGW_FOR_OBJECTIVE},
        {"Reading files", PGW_FOR_READING},
        {"Making pages", PGW_FOR_BUILDING | PGW_FOR_KEEPING},
        {"General", PGW_FOR_ENGINE},
    };
    const pgw_option *option;

    for (size_t s = 0; s < sizeof sections / sizeof *sections; s++) {
        for (size_t place = 0, printed = 0; (option = option_at(place).option); place++) {
            if (!(option->uses & uses & sections[s].uses))
                continue;
            if (printed++ == 0)
                printf("\n%s:\n", sections[s].heading);
            print_option(option);
        }
    }
}
