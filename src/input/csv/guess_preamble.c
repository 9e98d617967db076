/*
 * What stands above a table: comments, titles, the details of an export, a row of group names.
 * Comments go silently. The rest is a guess, which is made only where a header or a much wider
 * record follows, and is warned of.
 */
#include "input/csv/csv.h"

#include <inttypes.h>

#define TITLE_RECORDS_MAX 50

static void consume_to(pgw_source *source, const char *at)
{
    size_t bytes = (size_t)(at - pgw_source_ahead(source).text);

    source->line = pgw_source_line(source, bytes);
    pgw_source_consume(source, bytes);
}

/* "#id,x" and "#ff0000,1" are records. */
static bool is_comment(pgw_span line)
{
    if (span_take(&line, "#"))
        return line.length == 0 || line.text[0] == ' ' || line.text[0] == '#' ||
               line.text[0] == '!';
    return span_take(&line, "% ") || span_take(&line, "// ");
}

/* Excel's "sep=;". */
static bool names_delimiter(pgw_span line)
{
    return span_take_word(&line, "sep") && span_take(&line, "=") && line.length == 1 &&
           line.text[0] && strchr(",;|\t", line.text[0]);
}

/* Whether a line is blank or has nothing but delimiters, which may not be known yet. */
static bool is_empty(pgw_span line)
{
    for (size_t i = 0; i < line.length; i++)
        if (!line.text[i] || !strchr(" \t,;|", line.text[i]))
            return false;
    return true;
}

/*
 * Consumes comments and empty lines, but for the last comment, which may be the header. Gives how
 * far ahead the first other line lies.
 */
static pgw_status skip_comments(pgw_csv *csv, pgw_source *source, size_t *offset, pgw_error *error)
{
    bool kept_comment = false;
    pgw_span lines;

    for (*offset = 0;;) {
        PGW_TRY(pgw_source_peek(source, (pgw_splitter){0}, *offset, KIB, &lines, error));
        if (lines.length == 0)
            return PGW_OK;
        while (lines.length) {
            pgw_span line = pgw_take_line(&lines);

            if (is_comment(line)) {
                consume_to(source, line.text);
                kept_comment = true;
                source->empty_rows = 0;
            } else if (names_delimiter(line)) {
                if (!csv->delimiter)
                    csv->delimiter = span_end(line)[-1];
            } else if (!is_empty(line)) {
                return PGW_OK;
            } else {
                source->empty_rows +=
                    span_trimmed(line).length || memchr(line.text, '\t', line.length);
            }
            if (!kept_comment)
                consume_to(source, lines.text);
            *offset = (size_t)(lines.text - pgw_source_ahead(source).text);
        }
    }
}

/* A record, as far as it can be judged alone. */
typedef struct outline {
    const char *begin;
    uint32_t fields;
    uint32_t filled;
    uint32_t words;
    pgw_span first;
    pgw_look first_look;
} outline;

/* Outlines the next record that is not a comment, and returns whether there is one. */
static bool take_outline(const pgw_csv *csv, pgw_scanner *scanner, outline *record)
{
    pgw_csv_field field = {0};

    for (;;) {
        if (!pgw_scan_record(scanner))
            return false;

        pgw_span rest = span_between(scanner->at, scanner->end);

        if (!is_comment(pgw_take_line(&rest)))
            break;
        scanner->at = rest.text;
    }
    for (*record = (outline){.begin = scanner->at}; !field.last; record->fields++) {
        field = pgw_scan_field(scanner);

        pgw_look look = pgw_examine_cell(&csv->interpreter->conventions.missing, field.cell).look;

        record->filled += field.cell.length > 0;
        record->words += look == PGW_LOOK_WORD;
        if (record->fields == 0) {
            record->first = field.cell;
            record->first_look = look;
        }
    }
    while (field.fault && !is_line_end(scanner->at[-1]))
        scanner->at++;
    return true;
}

/* The records above the one being judged. */
typedef struct above {
    uint32_t most_filled;
    uint32_t most_fields;
    bool begins_with_word;
    bool has_phrase; /* a first cell with a space in it or a "#" before it */
} above;

/* For a record that does not prove to be a header: whether lone cells above it are titles. */
static bool follows_titles(const pgw_csv *csv, const above *seen, const outline *record)
{
    pgw_header option = csv->reader->options->header;

    if (seen->most_filled > 1 || !seen->begins_with_word)
        return false;
    if (record->words == record->filled && option != PGW_HEADER_ABSENT)
        return true;
    /* Otherwise they might be a short record, or the header of one column above long ones. */
    if (seen->most_fields > 1)
        return seen->has_phrase && record->words == 0 && record->filled > 2 &&
               option != PGW_HEADER_PRESENT;
    return seen->has_phrase || (record->fields > 2 && (option == PGW_HEADER_PRESENT ||
                                                       record->first_look != PGW_LOOK_WORD));
}

/* Finds where the table begins among `lines`. */
static pgw_status find_table(const pgw_csv *csv, pgw_span lines, const char **begin,
                             pgw_error *error)
{
    pgw_scanner scanner = pgw_scan(lines, csv->delimiter);
    above seen = {0};
    outline record;

    *begin = span_end(lines);
    for (uint32_t i = 0; i < TITLE_RECORDS_MAX && take_outline(csv, &scanner, &record); i++) {
        pgw_evidence found = {0};
        /* Spaces split a title into any number of fields. */
        bool stands_out = csv->delimiter == ' ' ? record.fields != seen.most_fields
                                                : record.filled > seen.most_filled;

        if (i > 0 && stands_out && csv->reader->options->header != PGW_HEADER_ABSENT)
            PGW_TRY(pgw_csv_weigh(csv, span_between(record.begin, span_end(lines)), &found, error));
        if (i == 0 || (found.headings && !found.values && !found.gaps) ||
            (found.headings && found.known_names) ||
            (stands_out && follows_titles(csv, &seen, &record)))
            *begin = record.begin;
        if (record.words == 0 && record.filled > 1)
            break;
        seen.most_filled = MAX(seen.most_filled, record.filled);
        seen.most_fields = MAX(seen.most_fields, record.fields);
        seen.begins_with_word |= i == 0 && record.first_look == PGW_LOOK_WORD;
        seen.has_phrase |= memchr(record.first.text, ' ', record.first.length) ||
                           span_starts_with(record.first, span_of("#"));
    }
    return PGW_OK;
}

/* Gives the names in a comment such as numpy.savetxt's "# a,b", if they head the records. */
static pgw_status find_commented_header(const pgw_csv *csv, const pgw_source *source,
                                        pgw_span lines, const char *records, const char **names,
                                        pgw_error *error)
{
    pgw_evidence comment;
    pgw_evidence below;

    *names = NULL;
    /* In "# of rooms" the sign is part of a name. */
    if (!span_starts_with(lines, span_of("# of ")))
        while (span_take(&lines, "#") || span_take(&lines, " "))
            continue;
    if (is_line_end(lines.text[0]))
        return PGW_OK;
    PGW_TRY(pgw_csv_weigh(csv, lines, &comment, error));
    PGW_TRY(pgw_csv_weigh(csv, span_between(records, span_end(lines)), &below, error));
    if (comment.fields == below.fields && comment.fields > 1 && comment.values && below.values &&
        !below.headings)
        pgw_warn(csv->reader->engine,
                 "%s, line %" PRIu64
                 ": passed over as a comment, with any above it, though it has the fields of a "
                 "row; a row needs quotes around a first field that begins so",
                 source->name, source->line);
    if (csv->reader->options->header == PGW_HEADER_ABSENT || comment.fields != below.fields ||
        comment.values || !comment.words || below.headings || below.known_names)
        return PGW_OK;
    if (comment.headings || comment.known_names) {
        *names = lines.text;
    } else if (comment.fields > 1) { /* above nothing but text */
        *names = lines.text;
        pgw_warn(csv->reader->engine,
                 "%s, line %" PRIu64
                 ": the comment is read as the header; `first_line` says where a table starts",
                 source->name, source->line);
    }
    return PGW_OK;
}

/* A header of one expected name is not split, whatever is in it. */
static char choose_delimiter(const pgw_csv *csv, pgw_span lines)
{
    const pgw_schema *expected = csv->interpreter->intent.expected;
    pgw_span rest = lines;
    pgw_span first = pgw_take_line(&rest);
    char detected = pgw_detect_delimiter(lines);

    return detected == ' ' && expected &&
                   pgw_names_find(&expected->names, first.text, first.length) != PGW_NONE
               ? ','
               : detected;
}

static pgw_status skip_titles(pgw_csv *csv, pgw_source *source, size_t offset, pgw_error *error)
{
    pgw_span lines;
    const char *table;
    const char *names = NULL;

    /* By lines, because a stray quote in a title means nothing. */
    PGW_TRY(pgw_csv_peek_top(source, (pgw_splitter){0}, offset, &lines, error));

    pgw_span all = span_between(lines.text - offset, span_end(lines));

    if (!csv->delimiter && lines.length)
        csv->delimiter = choose_delimiter(csv, lines);
    table = lines.text;
    if (lines.length && !csv->reader->options->first_line)
        PGW_TRY(find_table(csv, lines, &table, error));
    if (table > lines.text)
        pgw_csv_note(&csv->titles, pgw_count_lines(span_between(lines.text, table)), source->name,
                     pgw_source_line(source, offset));
    else if (offset && lines.length)
        PGW_TRY(find_commented_header(csv, source, all, table, &names, error));
    if (table > lines.text)
        source->empty_rows = 0;
    consume_to(source, names ? names : table);
    return PGW_OK;
}

/* Rows of empty quotes, or of a delimiter that is not among the usual ones. */
static pgw_status skip_empty_rows(const pgw_csv *csv, pgw_source *source, pgw_error *error)
{
    for (bool found = false; !found;) {
        pgw_span lines;

        PGW_TRY(pgw_source_peek(source, (pgw_splitter){0}, 0, KIB, &lines, error));

        pgw_scanner scanner = pgw_scan(lines, csv->delimiter);

        found = lines.length == 0 || pgw_scan_record(&scanner);
        source->empty_rows += scanner.empty_rows;
        consume_to(source, scanner.at);
    }
    return PGW_OK;
}

pgw_status pgw_csv_skip_preamble(pgw_csv *csv, pgw_source *source, pgw_error *error)
{
    size_t offset;

    if (source->at_table)
        return PGW_OK;
    source->at_table = true;
    PGW_TRY(skip_comments(csv, source, &offset, error));
    PGW_TRY(skip_titles(csv, source, offset, error));
    return skip_empty_rows(csv, source, error);
}
