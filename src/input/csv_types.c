/* Which columns of a delimited file hold numbers, and which hold names. */
#include "input/csv.h"

#include <inttypes.h>

#define WARNINGS_MAX 5

/* What the sample has in one column. */
typedef struct tally {
    uint32_t looks[PGW_LOOK_WORD + 1];
    uint32_t numeric_words; /* that begin with a digit, as dates and quantities do */
    uint32_t thousands;     /* fractions such as 1.234 */

    /* The first word, by its offset because a source's buffer moves. */
    uint32_t word_length;
    size_t word_offset;
    const pgw_source *word_source;
} tally;

typedef struct sample {
    tally *tallies; /* one for each slot */
    uint32_t records;
    size_t bytes; /* of records without their line ends, so that sharding changes nothing */
    bool closed;
} sample;

static bool is_formatted_number(pgw_span cell)
{
    /* After the currencies: a minus sign, a no-break space and a narrow one. */
    static const char *const marks[] = {",", "'", " ", "%",      "(",      ")",     "$",
                                        "€", "£", "¥", "\u2212", "\u00A0", "\u202F"};
    uint32_t digits = 0;
    uint32_t points = 0;

    for (const char *at = cell.text; at < span_end(cell);) {
        bool is_sign = (*at == '-' || *at == '+') && digits == 0;
        size_t length = is_digit(*at) || *at == '.' || is_sign;

        for (size_t i = 0; i < LENGTH_OF(marks) && length == 0; i++)
            if (span_starts_with(span_between(at, span_end(cell)), span_of(marks[i])))
                length = strlen(marks[i]);
        if (length == 0)
            return false;
        digits += is_digit(*at);
        points += *at == '.';
        at += length;
    }
    return digits > 0 && points <= 1;
}

pgw_look pgw_csv_look(const pgw_csv *csv, pgw_span cell)
{
    const pgw_missing *missing = &csv->reader->missing;
    float value;

    if (pgw_is_missing(missing, cell))
        return PGW_LOOK_MISSING;
    if (!pgw_read_number(missing, cell, &value))
        return is_formatted_number(cell) ? PGW_LOOK_FORMATTED : PGW_LOOK_WORD;
    if (isnan(value))
        return PGW_LOOK_FILLER;
    return value == truncf(value) ? PGW_LOOK_INTEGER : PGW_LOOK_FRACTION;
}

static bool could_be_thousands(pgw_span cell)
{
    return cell.length >= strlen("1.234") && cell.length <= strlen("123.456") &&
           cell.text[0] != '0' && span_end(cell)[-4] == '.';
}

static void tally_record(const pgw_csv *csv, const pgw_source *source, pgw_scanner scanner,
                         tally *tallies)
{
    const pgw_columns *columns = &csv->table.columns;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        pgw_span cell = pgw_scan_field(&scanner).cell;

        if (columns->targets[i] == PGW_NONE)
            continue;

        tally *seen = &tallies[pgw_csv_slot(csv, columns->targets[i])];
        pgw_look look = pgw_csv_look(csv, cell);

        seen->looks[look]++;
        seen->thousands += look == PGW_LOOK_FRACTION && could_be_thousands(cell);
        if (look != PGW_LOOK_WORD)
            continue;
        seen->numeric_words += is_digit(cell.text[0]);
        if (!seen->word_source) {
            seen->word_source = source;
            seen->word_offset = (size_t)(cell.text - pgw_source_ahead(source).text);
            seen->word_length = (uint32_t)cell.length;
        }
    }
}

static pgw_status sample_source(pgw_csv *csv, pgw_source *source, sample *taken, pgw_error *error)
{
    pgw_span records;
    size_t offset = 0;

    PGW_TRY(pgw_csv_enter(csv, source, error));
    do {
        PGW_TRY(pgw_source_peek(source, pgw_csv_cutter(&csv->delimiter), offset, PGW_SNIFF_BYTES,
                                &records, error));
        offset += records.length;

        pgw_scanner scanner = pgw_scan(records, csv->delimiter);

        while (!taken->closed && pgw_csv_next_row(&csv->table, &scanner)) {
            pgw_scanner start = scanner;

            /* A malformed record is refused when the parser reaches it, after any earlier fault. */
            if (pgw_scan_rest(&scanner) != csv->table.columns.names.count) {
                taken->closed = true;
                break;
            }
            tally_record(csv, source, start, taken->tallies);
            taken->bytes += (size_t)(scanner.at - start.at) - 1;
            taken->closed =
                ++taken->records == PGW_SAMPLE_RECORDS || taken->bytes >= PGW_SAMPLE_BYTES;
        }
    } while (records.length && !taken->closed);
    return PGW_OK;
}

static pgw_status take_sample(pgw_csv *csv, sample *taken, pgw_error *error)
{
    for (pgw_source *source = csv->reader->source; source; source = source->next) {
        PGW_TRY(sample_source(csv, source, taken, error));
        if (taken->closed)
            break;
        PGW_TRY(pgw_reader_look_past(csv->reader, source, error));
    }
    return PGW_OK;
}

static uint32_t count_numbers(const tally *seen)
{
    return seen->looks[PGW_LOOK_INTEGER] + seen->looks[PGW_LOOK_FRACTION] +
           seen->looks[PGW_LOOK_FORMATTED];
}

/*
 * Integers among words are usually codes, as in 1, 2, 3+. Other numbers are measurements, which
 * would be ruined as categories: their column stays numeric, and the parser refuses the words.
 */
static pgw_csv_type judge(const tally *seen)
{
    uint32_t numbers = count_numbers(seen);
    uint32_t words = seen->looks[PGW_LOOK_WORD];

    if (words == 0)
        return numbers || seen->looks[PGW_LOOK_FILLER] ? PGW_CSV_NUMBERS : PGW_CSV_UNKNOWN;
    if (numbers > words && numbers > seen->looks[PGW_LOOK_INTEGER])
        return PGW_CSV_NUMBERS;
    return PGW_CSV_NAMES;
}

static bool is_doubtful(const tally *seen)
{
    return 2 * (count_numbers(seen) + seen->numeric_words) >=
           count_numbers(seen) + seen->looks[PGW_LOOK_WORD];
}

static void warn_of_names(const pgw_csv *csv, uint32_t column, const tally *seen)
{
    const pgw_source *source = seen->word_source;
    pgw_span word = {pgw_source_ahead(source).text + seen->word_offset, seen->word_length};

    pgw_warn(csv->reader->engine,
             "column %s is read as categories, because %s (%s, line %" PRIu64
             ") is not a number; settle it with --categorical, --missing or --ignore",
             pgw_quote(pgw_column_name(&csv->first.columns, column)).text, pgw_quote(word).text,
             source->name, pgw_source_line(source, seen->word_offset));
}

/* Where semicolons separate fields, points often separate thousands. */
static bool has_doubtful_points(const pgw_csv *csv, const tally *seen)
{
    return csv->delimiter == ';' && seen->thousands &&
           seen->thousands == seen->looks[PGW_LOOK_FRACTION];
}

static void warn_of_points(const pgw_csv *csv, uint32_t column)
{
    pgw_warn(csv->reader->engine,
             "column %s has numbers like 1.234, whose point is read as a decimal point; remove it "
             "if it separates thousands",
             pgw_quote(pgw_column_name(&csv->first.columns, column)).text);
}

pgw_status pgw_csv_set_type(pgw_csv *csv, uint32_t target, pgw_csv_type type, pgw_error *error)
{
    csv->types[pgw_csv_slot(csv, target)] = (uint8_t)type;
    if (type != PGW_CSV_NAMES)
        return PGW_OK;
    return pgw_schema_set_categorical(csv->reader->schema, target, 0, error);
}

/* Without `tallies`, whatever the schema does not call categorical is numeric. */
static pgw_status assign_types(pgw_csv *csv, const tally *tallies, pgw_error *error)
{
    const pgw_columns *columns = &csv->first.columns;
    uint32_t warnings = 0;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];
        pgw_csv_type type = PGW_CSV_NUMBERS;

        if (target == PGW_NONE)
            continue;
        if (pgw_schema_is_categorical(csv->reader->schema, target)) {
            type = PGW_CSV_NAMES;
        } else if (tallies && target != PGW_WEIGHT) {
            const tally *seen = &tallies[pgw_csv_slot(csv, target)];

            type = judge(seen);
            if (type == PGW_CSV_NAMES && is_doubtful(seen) && warnings++ < WARNINGS_MAX)
                warn_of_names(csv, i, seen);
            if (type == PGW_CSV_NUMBERS && has_doubtful_points(csv, seen) &&
                warnings++ < WARNINGS_MAX)
                warn_of_points(csv, i);
        }
        /* Any thread must be able to tell a missing label, and that depends on the type. */
        if (type == PGW_CSV_UNKNOWN && target == PGW_LABEL)
            type = PGW_CSV_NUMBERS;
        PGW_TRY(pgw_csv_set_type(csv, target, type, error));
    }
    if (warnings > WARNINGS_MAX)
        pgw_warn(csv->reader->engine, "there are such doubts about %" PRIu32 " more of the columns",
                 warnings - WARNINGS_MAX);
    return PGW_OK;
}

pgw_status pgw_csv_find_types(pgw_csv *csv, pgw_error *error)
{
    static const char what[] = "the types of columns";
    pgw_engine *engine = csv->reader->engine;
    uint32_t slots = pgw_csv_slot(csv, PGW_WEIGHT) + 1;
    sample taken = {0};

    PGW_TRY(pgw_alloc(engine, &csv->types, slots, 1, what, error));
    if (csv->reader->input->expected)
        return assign_types(csv, NULL, error);
    PGW_TRY(pgw_alloc(engine, &taken.tallies, slots, sizeof(tally), what, error));

    pgw_status status = take_sample(csv, &taken, error);

    if (status == PGW_OK)
        status = assign_types(csv, taken.tallies, error);
    pgw_free(taken.tallies);
    return status;
}
