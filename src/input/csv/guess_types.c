/* How each column of a delimited file is read: its type, decimal mark and order of dates. */
#include "input/csv/sample.h"

#include <inttypes.h>

/* Some of many long fractions merge by chance. One in this many is more than chance. */
#define MERGE_RARITY 20

/* Boolean labels are classes whose codes are their values, so that predictions can be named. */
static const char *const boolean_classes[] = {"false", "true"};

static uint32_t count_whole_numbers(const pgw_tally *seen)
{
    return seen->looks[PGW_LOOK_BIT] + seen->looks[PGW_LOOK_INTEGER];
}

static uint32_t count_numbers(const pgw_tally *seen)
{
    return count_whole_numbers(seen) + seen->looks[PGW_LOOK_FRACTION] +
           seen->looks[PGW_LOOK_FORMATTED];
}

static uint32_t count_texts(const pgw_tally *seen)
{
    return seen->looks[PGW_LOOK_BOOLEAN] + seen->looks[PGW_LOOK_DATE] + seen->looks[PGW_LOOK_TIME] +
           seen->looks[PGW_LOOK_WORD];
}

/*
 * Integers among words are usually codes, as in 1, 2, 3+. Other numbers and dates are measurements,
 * which would be ruined as categories: their column keeps its type, and the parser refuses the
 * rest.
 */
static pgw_cell_type judge(const pgw_tally *seen)
{
    uint32_t numbers = count_numbers(seen);
    uint32_t texts = count_texts(seen);

    if (texts == 0)
        return numbers || seen->looks[PGW_LOOK_FILLER] ? PGW_CELLS_NUMBERS : PGW_CELLS_UNKNOWN;
    if (seen->looks[PGW_LOOK_BOOLEAN] + seen->looks[PGW_LOOK_BIT] == numbers + texts)
        return PGW_CELLS_BOOLEANS;
    if (2 * seen->looks[PGW_LOOK_DATE] > numbers + texts)
        return PGW_CELLS_DATES;
    if (2 * seen->looks[PGW_LOOK_TIME] > numbers + texts)
        return PGW_CELLS_TIMES;
    if (numbers > texts && numbers > count_whole_numbers(seen))
        return PGW_CELLS_NUMBERS;
    return PGW_CELLS_NAMES;
}

static bool has_boolean_classes(const pgw_schema *schema)
{
    const char *first = schema ? pgw_schema_category(schema, PGW_LABEL, 0) : NULL;

    return first && pgw_schema_categories(schema, PGW_LABEL) == 2 &&
           strcmp(first, boolean_classes[0]) == 0 &&
           strcmp(pgw_schema_category(schema, PGW_LABEL, 1), boolean_classes[1]) == 0;
}

static pgw_cell_type choose_type(const pgw_reader *reader, uint32_t target, const pgw_tally *seen)
{
    pgw_cell_type type = judge(seen);

    if (target == PGW_LABEL && has_boolean_classes(reader->input->expected))
        return PGW_CELLS_BOOLEANS;
    if (pgw_schema_is_categorical(reader->schema, target))
        return PGW_CELLS_NAMES;
    if (target >= PGW_FEATURES_MAX && target != PGW_LABEL)
        return PGW_CELLS_NUMBERS;
    if (target < PGW_FEATURES_MAX && reader->conventions.types && reader->conventions.types[target])
        return reader->conventions.types[target];
    if (type == PGW_CELLS_NAMES && reader->input->expected)
        return seen->looks[PGW_LOOK_BOOLEAN] ? PGW_CELLS_BOOLEANS : PGW_CELLS_NUMBERS;
    /* Any thread must be able to tell a missing label, and that depends on the type. */
    return type == PGW_CELLS_UNKNOWN && target == PGW_LABEL ? PGW_CELLS_NUMBERS : type;
}

/* The column's own cells settle its mark if they can, and otherwise those of all columns. */
static pgw_notation choose_notation(const pgw_csv *csv, pgw_marks own, pgw_marks all)
{
    pgw_decimal option = csv->reader->options->decimal;

    if (option != PGW_DECIMAL_AUTO)
        return option == PGW_DECIMAL_COMMA ? PGW_NOTATION_COMMA : PGW_NOTATION_POINT;
    if (own.points || own.commas)
        return own.commas > own.points ? PGW_NOTATION_COMMA : PGW_NOTATION_POINT;
    /* Between commas, a quoted "1,5" may as well be a list. */
    if (all.commas)
        return all.points || csv->delimiter == ',' ? PGW_NOTATION_UNKNOWN : PGW_NOTATION_COMMA;
    /* Semicolons are the delimiter where the comma is taken. */
    if (all.points)
        return csv->delimiter == ';' ? PGW_NOTATION_LIKELY_POINT : PGW_NOTATION_POINT;
    return csv->delimiter == ';' || csv->reader->conventions.grouping_points
               ? PGW_NOTATION_UNKNOWN
               : PGW_NOTATION_LIKELY_POINT;
}

static unsigned choose_date_orders(const pgw_csv *csv, unsigned own_excluded, unsigned all_excluded)
{
    pgw_date_order option = csv->reader->options->date_order;

    if (option != PGW_DATE_ORDER_AUTO)
        return 1U << option;
    /* Columns that contradict each other say nothing of a third. */
    return PGW_ALL_DATE_ORDERS &
           ~(all_excluded == PGW_ALL_DATE_ORDERS ? own_excluded : all_excluded);
}

static void warn_of_text(const pgw_csv *csv, uint32_t column, const pgw_tally *seen)
{
    const pgw_source *source = seen->text_source;
    uint32_t numbers = count_numbers(seen);

    if (2 * (numbers + seen->numeric_words) < numbers + count_texts(seen) ||
        !pgw_reader_doubt(csv->reader))
        return;

    pgw_span text = {pgw_source_ahead(source).text + seen->text_offset, seen->text_length};

    pgw_warn(csv->reader->engine,
             "column %s is read as categories, because %s (%s, line %" PRIu64
             ") is not a number; settle it with --categorical, --missing or --ignore",
             pgw_quote(pgw_column_name(&csv->first.columns, column)).text, pgw_quote(text).text,
             source->name, pgw_source_line(source, seen->text_offset));
}

static pgw_status set_type(pgw_csv *csv, uint32_t target, pgw_cell_type type, pgw_error *error)
{
    const pgw_schema *expected = csv->reader->input->expected;

    pgw_csv_reading(csv, target)->type = (uint8_t)type;
    pgw_reading_update(pgw_csv_reading(csv, target));
    if (target == PGW_LABEL && type == PGW_CELLS_BOOLEANS &&
        (!expected || has_boolean_classes(expected)))
        for (size_t i = 0; i < LENGTH_OF(boolean_classes); i++)
            PGW_TRY(pgw_schema_add_category(csv->reader->schema, target, boolean_classes[i],
                                            strlen(boolean_classes[i]), NULL, error));
    if (type != PGW_CELLS_NAMES || pgw_schema_is_categorical(csv->reader->schema, target))
        return PGW_OK;
    pgw_csv_reading(csv, target)->inferred_names = true;
    return pgw_schema_set_categorical(csv->reader->schema, target, 0, error);
}

pgw_status pgw_csv_type_late(pgw_csv *csv, uint32_t target, pgw_span cell, pgw_error *error)
{
    pgw_tally seen = {0};

    seen.looks[pgw_examine_cell(&csv->reader->missing, cell).look]++;
    pgw_csv_reading(csv, target)->typed_late = true;

    pgw_cell_type type = choose_type(csv->reader, target, &seen);

    return set_type(csv, target, type == PGW_CELLS_UNKNOWN ? PGW_CELLS_NUMBERS : type, error);
}

/* The training set may have had seconds since 1970, or days since some other year. */
static void warn_of_new_dates(const pgw_csv *csv, uint32_t column, uint32_t target,
                              pgw_cell_type type)
{
    const pgw_reader *reader = csv->reader;
    const uint8_t *known = reader->conventions.types;

    if (reader->input->expected && target < PGW_FEATURES_MAX &&
        (type == PGW_CELLS_DATES || type == PGW_CELLS_TIMES) && !(known && known[target]) &&
        pgw_reader_doubt(csv->reader))
        pgw_warn(reader->engine,
                 "column %s has dates or times, which are read as seconds, but the training set "
                 "had numbers there",
                 pgw_quote(pgw_column_name(&csv->first.columns, column)).text);
}

static pgw_status assign_types(pgw_csv *csv, const pgw_tally *tallies, pgw_error *error)
{
    const pgw_binding *columns = &csv->first.columns;
    pgw_reader *reader = csv->reader;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];

        if (target == PGW_NONE || target == PGW_QID)
            continue;

        const pgw_tally *seen = &tallies[pgw_slot(reader->schema, target)];
        pgw_cell_type type = choose_type(reader, target, seen);

        if (type == PGW_CELLS_NAMES && !pgw_schema_is_categorical(reader->schema, target))
            warn_of_text(csv, i, seen);
        if (type == PGW_CELLS_NUMBERS && seen->merged >= divide_up(seen->compared, MERGE_RARITY))
            pgw_merges_add(&reader->merges, seen->merge);
        warn_of_new_dates(csv, i, target, type);
        PGW_TRY(set_type(csv, target, type, error));
    }
    return PGW_OK;
}

static void assign_conventions(pgw_csv *csv, const pgw_tally *tallies, uint32_t slots)
{
    pgw_marks marks = {0};
    unsigned excluded_orders = 0;
    bool grouping_points = false;

    for (uint32_t i = 0; i < slots; i++) {
        if (csv->readings[i].type == PGW_CELLS_NUMBERS) {
            marks.points += tallies[i].marks.points;
            marks.commas += tallies[i].marks.commas;
        }
        if (csv->readings[i].type == PGW_CELLS_DATES)
            excluded_orders |= tallies[i].excluded_orders;
    }
    for (uint32_t i = 0; i < slots; i++) {
        csv->readings[i].notation = (uint8_t)choose_notation(csv, tallies[i].marks, marks);
        csv->readings[i].date_orders =
            (uint8_t)choose_date_orders(csv, tallies[i].excluded_orders, excluded_orders);
        pgw_reading_update(&csv->readings[i]);
        grouping_points |= csv->readings[i].type == PGW_CELLS_NUMBERS &&
                           csv->readings[i].notation == PGW_NOTATION_COMMA && tallies[i].has_point;
    }
    /* Between semicolons 1.234 is a question anyway, but a file of one column has no delimiter. */
    csv->reader->conventions.grouping_points =
        grouping_points && (csv->delimiter != ';' || csv->reader->schema->features == 1);
}

pgw_status pgw_csv_find_types(pgw_csv *csv, pgw_error *error)
{
    static const char what[] = "the types of columns";
    pgw_engine *engine = csv->reader->engine;
    uint32_t slots = csv->reader->schema->features + PGW_ROLES;
    pgw_tally *tallies;

    PGW_TRY(pgw_alloc(engine, &csv->readings, slots, sizeof(pgw_reading), what, error));
    PGW_TRY(pgw_alloc(engine, &tallies, slots, sizeof *tallies, what, error));

    pgw_status status = pgw_csv_sample(csv, tallies, error);

    if (status == PGW_OK)
        status = assign_types(csv, tallies, error);
    if (status == PGW_OK)
        assign_conventions(csv, tallies, slots);
    pgw_free(tallies);
    return status;
}
