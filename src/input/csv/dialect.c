#include "input/csv/dialect.h"

#include "input/columns/notation.h"

#define DETECTION_RECORDS 100

static bool is_padding(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

static const char *skip_padding(const char *at, char delimiter)
{
    while (is_padding(*at, delimiter))
        at++;
    return at;
}

static bool ends_field(char c, char delimiter)
{
    return c == delimiter || is_line_end(c) || (c == '\t' && delimiter == ' ');
}

/* Passes over empty fields, and returns where the first other one begins, or the line ends. */
static const char *skip_empty_fields(const char *at, char delimiter, bool *has_delimiter)
{
    *has_delimiter = false;
    for (at = skip_padding(at, delimiter);; at = skip_padding(at + 1, delimiter)) {
        /* Alone on its line, "" is how a table of one column has a missing value. */
        if (at[0] == '"' && at[1] == '"' &&
            (at[2] == delimiter || (*has_delimiter && is_line_end(at[2]))))
            at += 2;
        if (*at != delimiter)
            return at;
        *has_delimiter = true;
    }
}

bool pgw_is_empty_row(pgw_scanner scanner)
{
    bool has_delimiter;

    return is_line_end(*skip_empty_fields(scanner.at, scanner.delimiter, &has_delimiter)) &&
           has_delimiter;
}

bool pgw_scan_record(pgw_scanner *scanner)
{
    while (scanner->at < scanner->end) {
        bool has_delimiter;
        const char *at = skip_empty_fields(scanner->at, scanner->delimiter, &has_delimiter);

        if (!is_line_end(*at))
            return true;
        scanner->empty_rows += has_delimiter;
        scanner->at = at + 1;
    }
    return false;
}

/* The quote that closes the one at `open`, or NULL. */
static const char *closing_quote(const char *open, const char *end, bool *escaped)
{
    for (const char *at = open + 1;; at += 2) {
        at = memchr(at, '"', (size_t)(end - at));
        if (!at || at + 1 == end || at[1] != '"')
            return at;
        *escaped = true;
    }
}

const char *pgw_backslash_fault(pgw_span text)
{
    pgw_span line = pgw_take_line(&text);

    if (!memmem(line.text, line.length, "\\\"", 2))
        return NULL;
    return "has a quote after a backslash, which is no escape; write it twice instead, as Spark "
           "does with .option(\"escape\", \"\\\"\")";
}

/* The fault of the quoted field that `text` begins with. */
static const char *describe_quotes(pgw_span text, bool is_closed)
{
    const char *fault = pgw_backslash_fault(text);

    if (fault)
        return fault;
    return is_closed ? "has text after its closing quote; a quote within quotes is written twice"
                     : "opens a quote that is never closed";
}

pgw_csv_field pgw_scan_field(pgw_scanner *scanner)
{
    char delimiter = scanner->delimiter;
    const char *begin = skip_padding(scanner->at, delimiter);
    const char *after = begin;
    pgw_csv_field field = {0};

    if (*begin == '"') {
        const char *close = closing_quote(begin, scanner->end, &field.escaped);

        after = close ? close + 1 : begin + 1;
        if (close && (ends_field(*after, delimiter) ||
                      ends_field(*skip_padding(after, delimiter), delimiter)))
            field.cell = span_between(begin + 1, close);
        else
            field.fault = describe_quotes(span_between(begin, scanner->end), close != NULL);
    }
    if (!field.cell.text) {
        while (!ends_field(*after, delimiter))
            after++;
        field.cell = span_between(begin, after);
        while (field.cell.length && is_padding(begin[field.cell.length - 1], delimiter))
            field.cell.length--;
    }
    after = skip_padding(after, delimiter);
    field.last = is_line_end(*after) || field.fault;
    scanner->at = after + (is_line_end(*after) || delimiter != ' ');
    return field;
}

uint32_t pgw_scan_rest(pgw_scanner *scanner)
{
    for (uint32_t count = 1;; count++) {
        pgw_csv_field field = pgw_scan_field(scanner);

        if (field.last)
            return field.fault ? 0 : count;
    }
}

bool pgw_scan_within(pgw_scanner *scanner, uint32_t count)
{
    for (uint32_t i = 0;; i++) {
        pgw_csv_field field = pgw_scan_field(scanner);

        if (field.fault || (i >= count && field.cell.length))
            return false;
        if (field.last)
            return true;
    }
}

pgw_status pgw_field_text(pgw_engine *engine, const pgw_csv_field *field, char **scratch,
                          pgw_span *text, pgw_error *error)
{
    size_t length = 0;

    *text = field->cell;
    if (!field->escaped)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, scratch, text->length, 1, "a quoted field", error));
    for (size_t i = 0; i < text->length; i += text->text[i] == '"' ? 2 : 1)
        (*scratch)[length++] = text->text[i];
    *text = (pgw_span){*scratch, length};
    return PGW_OK;
}

static bool starts_field(const char *text, const char *at, char delimiter)
{
    while (at > text && !ends_field(at[-1], delimiter) && is_padding(at[-1], delimiter))
        at--;
    return at == text || ends_field(at[-1], delimiter);
}

/* One thread does this for all, so it leaps from quote to quote and splits no fields. */
static size_t whole_records(const void *context, pgw_span text)
{
    char delimiter = *(const char *)context;
    const char *end = text.text + pgw_whole_lines(text);
    const char *at = text.text;
    size_t length = 0;
    bool escaped;

    for (;;) {
        const char *quote = memchr(at, '"', (size_t)(end - at));
        const char *line = quote ? quote : end;

        while (line > at && !is_line_end(line[-1]))
            line--;
        if (line > at)
            length = (size_t)(line - text.text);
        if (quote && starts_field(text.text, quote, delimiter))
            quote = closing_quote(quote, end, &escaped);
        if (!quote)
            return length;
        at = quote + 1;
    }
}

pgw_splitter pgw_csv_splitter(const char *delimiter)
{
    return (pgw_splitter){whole_records, delimiter};
}

/* How a delimiter splits the first records. */
typedef struct split {
    uint32_t records;      /* that have two fields or more */
    uint32_t agreement;    /* the most of those that have the same number */
    uint32_t usual_fields; /* which is this */
    size_t numeric_bytes;  /* in fields that are numbers */
} split;

/* As pgw_scan_rest. A backslash escape is not the delimiter's fault, and is refused later. */
static uint32_t scan_numbers(pgw_scanner *scanner, size_t *numeric_bytes)
{
    for (uint32_t count = 1;; count++) {
        pgw_csv_field field = pgw_scan_field(scanner);
        pgw_spelling plain;

        if (pgw_respell(field.cell, '.', &plain) || pgw_respell(field.cell, ',', &plain))
            *numeric_bytes += field.cell.length;
        if (field.fault && !pgw_backslash_fault(span_between(field.cell.text, scanner->end)))
            return 0;
        if (field.last)
            return count;
    }
}

static split try_delimiter(pgw_span lines, char delimiter)
{
    pgw_scanner scanner = pgw_scan(lines, delimiter);
    uint32_t fields[DETECTION_RECORDS];
    uint32_t count = 0;
    split found = {0};

    while (count < DETECTION_RECORDS && pgw_scan_record(&scanner))
        fields[count++] = scan_numbers(&scanner, &found.numeric_bytes);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t alike = 0;

        for (uint32_t j = i; j < count && fields[i] > 1; j++)
            alike += fields[j] == fields[i];
        found.records += fields[i] > 1;
        if (alike > found.agreement) {
            found.agreement = alike;
            found.usual_fields = fields[i];
        }
    }
    return found;
}

uint32_t pgw_usual_fields(pgw_span records, char delimiter)
{
    return try_delimiter(records, delimiter).usual_fields;
}

/* Numbers break ties: 1,5;2,5 has semicolons, and 1,5,a;b has commas. */
static bool is_better(split one, split other)
{
    uint32_t score = one.records + one.agreement;
    uint32_t other_score = other.records + other.agreement;

    return score > other_score ||
           (score && score == other_score && one.numeric_bytes > other.numeric_bytes);
}

/* A lone name above text with spaces in it, such as towns or timestamps. */
static bool is_one_column(pgw_span lines, split spaces)
{
    pgw_scanner scanner = pgw_scan(lines, ' ');

    return pgw_scan_rest(&scanner) == 1 && spaces.numeric_bytes == 0;
}

char pgw_detect_delimiter(pgw_span lines)
{
    char delimiter = ',';
    split best = {0};

    /* The comma comes last, being the likeliest to lie inside fields. */
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        split found = try_delimiter(lines, *candidate);

        if (is_better(found, best)) {
            delimiter = *candidate;
            best = found;
        }
    }

    split spaces = try_delimiter(lines, ' ');

    /* Spaces lie in and around the fields of every dialect, so they must win by far. */
    if (spaces.agreement > 2 * best.agreement && !is_one_column(lines, spaces))
        return ' ';
    return delimiter;
}
