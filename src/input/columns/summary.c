#include "input/columns/summary.h"

#include <inttypes.h>
#include <stdio.h>

#define NAMES_LISTED 12
#define IDENTIFIER_CATEGORIES_MIN 20

/* What a column was taken to be. Roles follow, by their numbers. */
enum {
    NUMBERS,
    COMMA_NUMBERS,
    BOOLEANS,
    DATES,
    DMY_DATES,
    MDY_DATES,
    TIMES,
    CATEGORIES,
    EMPTY,
    PASSED_OVER,
    ROLES
};

static const char *const headings[ROLES] = {
    [NUMBERS] = "numbers",
    [COMMA_NUMBERS] = "numbers with a decimal comma",
    [BOOLEANS] = "booleans, as 0 and 1",
    [DATES] = "dates, as seconds since 1970",
    [DMY_DATES] = "dates with the day first, as seconds since 1970",
    [MDY_DATES] = "dates with the month first, as seconds since 1970",
    [TIMES] = "times, as seconds since midnight",
    [CATEGORIES] = "categories",
    [EMPTY] = "empty",
    [PASSED_OVER] = "passed over",
};

static uint32_t kind_of_dates(unsigned orders)
{
    if (orders == 1U << PGW_DATE_ORDER_DMY)
        return DMY_DATES;
    return orders == 1U << PGW_DATE_ORDER_MDY ? MDY_DATES : DATES;
}

static uint32_t kind_of(const pgw_schema *schema, const pgw_reading *readings, uint32_t target)
{
    if (target == PGW_NONE)
        return PASSED_OVER;
    if (target >= PGW_FEATURES_MAX)
        return ROLES + pgw_role_number(target);
    if (pgw_schema_is_categorical(schema, target))
        return CATEGORIES;
    if (!readings)
        return NUMBERS;
    switch (readings[target].type) {
    case PGW_CELLS_NUMBERS:
        return readings[target].notation == PGW_NOTATION_COMMA ? COMMA_NUMBERS : NUMBERS;
    case PGW_CELLS_BOOLEANS:
        return BOOLEANS;
    case PGW_CELLS_DATES:
        return kind_of_dates(readings[target].date_orders);
    case PGW_CELLS_TIMES:
        return TIMES;
    default:
        return EMPTY;
    }
}

static void report_kind(const pgw_reader *reader, const pgw_binding *columns,
                        const pgw_reading *readings, uint32_t kind)
{
    const pgw_schema *schema = reader->schema;
    char list[(NAMES_LISTED + 1) * (sizeof(pgw_quoted) + 32)];
    size_t used = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];

        if (kind_of(schema, readings, target) != kind || count++ >= NAMES_LISTED)
            continue;
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                 pgw_quote(pgw_column_name(columns, i)).text);
        if (pgw_schema_is_categorical(schema, target))
            used += (size_t)snprintf(list + used, sizeof list - used, " (%" PRIu32 "%s)",
                                     pgw_schema_categories(schema, target),
                                     target == PGW_LABEL ? " classes" : "");
    }
    if (count > NAMES_LISTED)
        snprintf(list + used, sizeof list - used, " and %" PRIu32 " more", count - NAMES_LISTED);
    if (count)
        pgw_report(reader->engine, PGW_LEVEL_INFO, "%s: %s",
                   kind < ROLES ? headings[kind] : pgw_role_name(PGW_LABEL - (kind - ROLES)), list);
}

static pgw_status warn_of_spellings(pgw_reader *reader, pgw_span column, uint32_t target,
                                    pgw_error *error)
{
    const pgw_names *names = &pgw_schema_dictionary(reader->schema, target)->names;
    uint32_t pair[2];

    if (names->count > PGW_ALIKE_NAMES_MAX)
        return PGW_OK;
    PGW_TRY(pgw_find_alike_names(reader->engine, names, pair, error));
    if (pair[0] != pair[1] && pgw_reader_doubt(reader))
        pgw_warn(
            reader->engine,
            "column %s has both %s and %s, which look alike but are different categories; give "
            "it to --categorical if that is meant",
            pgw_quote(column).text, pgw_quote(pgw_name_span(names, pair[0])).text,
            pgw_quote(pgw_name_span(names, pair[1])).text);
    return PGW_OK;
}

static bool has_inferred_names(const pgw_reader *reader, const pgw_reading *readings,
                               uint32_t target)
{
    return target != PGW_NONE && readings[pgw_slot(reader->schema, target)].inferred_names;
}

void pgw_warn_of_identifiers(pgw_reader *reader, const pgw_binding *columns,
                             const pgw_reading *readings)
{
    for (uint32_t i = 0; readings && i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];

        if (target == PGW_LABEL || !has_inferred_names(reader, readings, target))
            continue;

        uint32_t count = pgw_schema_categories(reader->schema, target);

        if (count >= IDENTIFIER_CATEGORIES_MIN && count > reader->rows / 4 * 3 &&
            pgw_reader_doubt(reader))
            pgw_warn(reader->engine,
                     "column %s looks like an identifier: it has %" PRIu32
                     " different values in %" PRIu64
                     " rows; leave it out with --ignore, or give it to --categorical",
                     pgw_quote(pgw_column_name(columns, i)).text, count, MAX(reader->rows, count));
    }
}

pgw_status pgw_summarize(pgw_reader *reader, const pgw_binding *columns,
                         const pgw_reading *readings, pgw_error *error)
{
    if (reader->dropped_rows)
        pgw_warn(reader->engine, "dropped %" PRIu64 " %s without a label", reader->dropped_rows,
                 reader->dropped_rows == 1 ? "row" : "rows");
    /* What the columns of other files are was settled by the training set. */
    if (reader->input->expected)
        return PGW_OK;
    PGW_TRY(pgw_conventions_store(&reader->conventions, readings, reader->schema, error));
    pgw_merges_warn(&reader->merges, reader->schema);
    pgw_warn_of_identifiers(reader, columns, readings);
    for (uint32_t i = 0; readings && i < columns->names.count; i++)
        if (has_inferred_names(reader, readings, columns->targets[i]))
            PGW_TRY(
                warn_of_spellings(reader, pgw_column_name(columns, i), columns->targets[i], error));
    if (reader->doubts > PGW_DOUBTS_SHOWN)
        pgw_warn(reader->engine, "there are %" PRIu32 " more such doubts about columns",
                 reader->doubts - PGW_DOUBTS_SHOWN);
    for (uint32_t kind = 0; columns && kind < ROLES + PGW_ROLES; kind++)
        report_kind(reader, columns, readings, kind);
    return PGW_OK;
}
