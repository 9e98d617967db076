/* Turns lines of `label[:weight] [qid:N] index:value ... [# comment]` into CSR batches. */
#include "input/chunks.h"
#include "input/columns/summary.h"
#include "input/libsvm/tokens.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENTRY_BYTES_MIN 4 /* " 1:1" */

typedef struct libsvm {
    pgw_reader *reader;
    bool has_weights;  /* as the first row has, and so every row */
    bool has_qids;     /* likewise */
    uint32_t *ignored; /* rising */
    uint32_t ignored_count;
    uint32_t features; /* so far */
    uint64_t dropped_values;
    pgw_chunks chunks;
} libsvm;

typedef struct entry {
    uint32_t index;
    float value;
} entry;

static pgw_status refuse(pgw_chunk *chunk, const char *part, pgw_span token, const char *cause)
{
    chunk->error_at = token.text;
    return PGW_FAIL(&chunk->error, PGW_ERR_INPUT, ", %s: %s %s", part, pgw_quote(token).text,
                    cause);
}

static int compare_indices(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;

    return (left > right) - (left < right);
}

static bool is_ignored(const libsvm *svm, uint32_t index)
{
    return svm->ignored_count &&
           bsearch(&index, svm->ignored, svm->ignored_count, sizeof index, compare_indices);
}

static pgw_problem check(const libsvm *svm, uint32_t target, float *value)
{
    const pgw_schema *schema = svm->reader->schema;
    pgw_problem problem = pgw_check_number(&svm->reader->missing, target, value);

    if (problem == PGW_PROBLEM_NONE && schema->dictionary_count &&
        pgw_schema_is_categorical(schema, target))
        return pgw_reader_check_category(svm->reader, target, *value);
    return problem;
}

/* Parses the label or the weight. A label that is to be dropped becomes NaN. */
static pgw_status parse_role(const libsvm *svm, pgw_chunk *chunk, uint32_t target, pgw_span token,
                             float *value)
{
    const char *part = pgw_role_name(target);

    if (!pgw_read_number(&svm->reader->missing, token, value))
        return refuse(chunk, part, token, "is not a number, as LIBSVM text requires");

    pgw_problem problem = check(svm, target, value);

    if (problem == PGW_PROBLEM_NONE ||
        (problem == PGW_PROBLEM_NO_LABEL && svm->reader->options->drop_unlabeled))
        return PGW_OK;
    return refuse(chunk, part, token, pgw_problem_text(problem));
}

/* Prediction takes rows in any order, whatever their queries. */
static bool keeps_qids(const libsvm *svm)
{
    return svm->has_qids && !pgw_reader_is_predicting(svm->reader);
}

static pgw_status parse_qid(const libsvm *svm, pgw_chunk *chunk, pgw_span label, const char **at)
{
    const char *after = *at;
    pgw_span token = take_token(&after);
    uint64_t qid;

    if (is_qid(token) != svm->has_qids && !pgw_reader_is_predicting(svm->reader))
        return refuse(chunk, "label", label,
                      svm->has_qids ? "has no qid after it, but the first row has one"
                                    : "has a qid after it, but the first row has none");
    if (!is_qid(token))
        return PGW_OK;
    if (!pgw_parse_qid(span_after(token, strlen("qid:")), &qid))
        return refuse(chunk, "query", token, "does not end in a whole number of at most 64 bits");
    if (keeps_qids(svm))
        chunk->roles.qids[chunk->rows] = qid;
    *at = after;
    return PGW_OK;
}

/* Parses what precedes the entries. */
static pgw_status parse_head(const libsvm *svm, pgw_chunk *chunk, const char **at)
{
    pgw_span token = take_token(at);
    const char *colon = memchr(token.text, ':', token.length);
    float *label = pgw_role_value(&chunk->roles, PGW_LABEL, chunk->rows);

    PGW_TRY(
        parse_role(svm, chunk, PGW_LABEL, colon ? span_between(token.text, colon) : token, label));
    if (isnan(*label))
        return PGW_OK;
    chunk->plus_labels |= *label == 1 && token.text[0] == '+';
    if ((colon != NULL) != svm->has_weights)
        return refuse(chunk, "label", token,
                      colon ? "has a weight, but the first row has none"
                            : "has no weight, but the first row has one");
    if (colon)
        PGW_TRY(parse_role(svm, chunk, PGW_WEIGHT, span_between(colon + 1, span_end(token)),
                           pgw_role_value(&chunk->roles, PGW_WEIGHT, chunk->rows)));
    return parse_qid(svm, chunk, token, at);
}

/* An entry that is not wanted gets the value NaN. */
static pgw_status parse_entry(const libsvm *svm, pgw_chunk *chunk, const char **at, entry *parsed)
{
    const char *end = chunk->text + chunk->length;
    const char *begin = *at;
    uint64_t index;
    const char *value = parse_index(begin, end, &index);

    if (!value || ends_token(*value))
        return refuse(chunk, "entry", take_token(at), "is not of the form index:value");
    if (index >= PGW_FEATURES_MAX)
        return refuse(chunk, "entry", take_token(at), "has an index above the limit of 16777215");
    parsed->index = (uint32_t)index;
    *at = pgw_parse_float(value, end, &parsed->value);
    if (!*at || !ends_token(**at)) {
        *at = value;
        if (!pgw_read_number(&svm->reader->missing, take_token(at), &parsed->value))
            return refuse(
                chunk, "entry", span_between(begin, *at),
                "has a value that is not a number; give it to --missing if it means none");
    }
    if (index >= svm->reader->schema->features && svm->reader->input->appends &&
        !is_ignored(svm, parsed->index) && !isnan(parsed->value))
        chunk->dropped_values++;
    if (index >= svm->reader->schema->features || is_ignored(svm, parsed->index))
        parsed->value = NAN;

    pgw_problem problem = check(svm, parsed->index, &parsed->value);

    if (problem != PGW_PROBLEM_NONE)
        return refuse(chunk, "entry", span_between(begin, *at), pgw_problem_text(problem));
    if (fabsf(parsed->value) >= PGW_LARGE_VALUE &&
        pgw_merges_watch(&svm->reader->merges, parsed->index))
        return pgw_chunk_add_large(svm->reader->engine, chunk,
                                   (pgw_exact_value){parsed->index, pgw_parse_double(value, *at)});
    return PGW_OK;
}

/* Sorts the entries from `first` to before `end`, by way of the chunk's notes. */
static pgw_status sort_entries(const libsvm *svm, pgw_chunk *chunk, uint64_t first, uint64_t end,
                               const char *line)
{
    size_t count = end - first;

    PGW_TRY(pgw_chunk_grow(svm->reader->engine, chunk, &chunk->notes, count, sizeof(entry)));

    entry *entries = chunk->notes;

    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){chunk->indices[first + i], chunk->values[first + i]};
    qsort(entries, count, sizeof *entries, compare_indices);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && entries[i].index == entries[i - 1].index) {
            chunk->error_at = line;
            return PGW_FAIL(&chunk->error, PGW_ERR_INPUT, ": index %" PRIu32 " is repeated",
                            entries[i].index);
        }
        chunk->indices[first + i] = entries[i].index;
        chunk->values[first + i] = entries[i].value;
    }
    return PGW_OK;
}

static pgw_status parse_entries(const libsvm *svm, pgw_chunk *chunk, const char **at)
{
    uint64_t first = chunk->offsets[chunk->rows];
    uint64_t end = first;
    uint64_t kept = first;
    bool rising = true;

    for (; find_token(at); end++) {
        entry parsed = {0};

        PGW_TRY(parse_entry(svm, chunk, at, &parsed));
        rising &= end == first || parsed.index > chunk->indices[end - 1];
        chunk->indices[end] = parsed.index;
        chunk->values[end] = parsed.value;
    }
    if (!rising)
        PGW_TRY(sort_entries(svm, chunk, first, end, *at));
    if (end > first)
        chunk->features = MAX(chunk->features, chunk->indices[end - 1] + 1);
    for (uint64_t i = first; i < end; i++) {
        chunk->indices[kept] = chunk->indices[i];
        chunk->values[kept] = chunk->values[i];
        kept += !isnan(chunk->values[i]);
    }
    chunk->offsets[++chunk->rows] = kept;
    return PGW_OK;
}

static pgw_status reserve_rows(const libsvm *svm, pgw_chunk *chunk)
{
    pgw_engine *engine = svm->reader->engine;
    uint64_t entries = chunk->length / ENTRY_BYTES_MIN;
    unsigned roles = pgw_role_bit(PGW_LABEL) | (svm->has_weights ? pgw_role_bit(PGW_WEIGHT) : 0) |
                     (keeps_qids(svm) ? pgw_role_bit(PGW_QID) : 0);

    PGW_TRY(pgw_role_arrays_grow(engine, &chunk->roles, roles, chunk->lines, &chunk->error));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->starts, chunk->lines, sizeof(uint32_t)));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->offsets, chunk->lines + 1, sizeof(uint64_t)));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->indices, entries, sizeof(uint32_t)));
    return pgw_chunk_grow(engine, chunk, &chunk->values, entries, sizeof(float));
}

static pgw_status parse_chunk(const void *context, pgw_chunk *chunk)
{
    const libsvm *svm = context;

    PGW_TRY(reserve_rows(svm, chunk));
    for (const char *at = chunk->text; at < chunk->text + chunk->length; skip_line(&at)) {
        if (!find_token(&at))
            continue;
        chunk->starts[chunk->rows] = (uint32_t)(at - chunk->text);
        PGW_TRY(parse_head(svm, chunk, &at));
        if (isnan(*pgw_role_value(&chunk->roles, PGW_LABEL, chunk->rows)))
            chunk->dropped_rows++;
        else
            PGW_TRY(parse_entries(svm, chunk, &at));
    }
    chunk->parsed = chunk->length;
    return PGW_OK;
}

static pgw_status settle_chunk(void *context, pgw_chunk *chunk, pgw_error *error)
{
    libsvm *svm = context;
    pgw_schema *schema = svm->reader->schema;

    svm->features = MIN(MAX(svm->features, chunk->features), schema->features);
    chunk->features = svm->features;
    svm->dropped_values += chunk->dropped_values;
    if (schema->dictionary_count == 0)
        return PGW_OK;
    for (uint32_t row = 0; row < chunk->rows && pgw_schema_is_categorical(schema, PGW_LABEL); row++)
        PGW_TRY(pgw_encode_number(schema, PGW_LABEL, pgw_role_value(&chunk->roles, PGW_LABEL, row),
                                  error));
    for (uint64_t i = 0; i < chunk->offsets[chunk->rows]; i++)
        if (pgw_schema_is_categorical(schema, chunk->indices[i]))
            PGW_TRY(pgw_encode_number(schema, chunk->indices[i], &chunk->values[i], error));
    return PGW_OK;
}

/* Looks ahead to the first row, through as many files of comments as it takes. */
static pgw_status detect_roles(libsvm *svm, pgw_error *error)
{
    for (pgw_source *source = svm->reader->source; source; source = source->next) {
        pgw_span lines;
        size_t offset = 0;

        do {
            PGW_TRY(pgw_source_peek(source, (pgw_cutter){0}, offset, KIB, &lines, error));
            offset += lines.length;
            for (const char *at = lines.text; at < span_end(lines); skip_line(&at)) {
                pgw_span label = take_token(&at);

                svm->has_weights = memchr(label.text, ':', label.length) != NULL;
                svm->has_qids = is_qid(take_token(&at));
                if (label.length)
                    return PGW_OK;
            }
        } while (lines.length);
        PGW_TRY(pgw_reader_look_past(svm->reader, source, error));
    }
    return PGW_OK;
}

static pgw_status index_of_option(const char *option, uint32_t *index, pgw_error *error)
{
    pgw_span digits = span_of(option + (option[0] == 'f'));

    *index = pgw_own_code(digits.text, digits.length);
    if (*index == PGW_NONE)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "LIBSVM text has no column %s: its columns go by their indices",
                        pgw_quote(span_of(option)).text);
    return PGW_OK;
}

static pgw_status list_ignored(libsvm *svm, pgw_error *error)
{
    for (const char *const *option = svm->reader->options->ignore; option && *option; option++) {
        PGW_TRY(pgw_grow(svm->reader->engine, &svm->ignored, svm->ignored_count + 1,
                         sizeof(uint32_t), "the ignored columns", error));
        PGW_TRY(index_of_option(*option, &svm->ignored[svm->ignored_count++], error));
    }
    if (svm->ignored_count)
        qsort(svm->ignored, svm->ignored_count, sizeof(uint32_t), compare_indices);
    return PGW_OK;
}

static pgw_status make_schema(libsvm *svm, pgw_error *error)
{
    pgw_reader *reader = svm->reader;

    if (reader->input->expected) {
        svm->features = reader->input->expected->features;
        return pgw_reader_adopt_expected(reader, error);
    }
    /* The width is known only at the end. Until then the schema has room for any index. */
    PGW_TRY(pgw_schema_create(reader->engine, PGW_FEATURES_MAX, &reader->schema, error));
    for (const char *const *option = reader->options->categorical; option && *option; option++) {
        uint32_t index;

        PGW_TRY(index_of_option(*option, &index, error));
        PGW_TRY(pgw_schema_set_categorical(reader->schema, index, 0, error));
        svm->features = MAX(svm->features, index + 1);
    }
    return PGW_OK;
}

static void warn_of_roles(const libsvm *svm)
{
    const pgw_reader *reader = svm->reader;
    const pgw_file_options *options = reader->options;

    if (options->label || options->weight || options->qid || options->label_lower_bound ||
        options->label_upper_bound || options->base_margin)
        pgw_warn(reader->engine,
                 "%s: --label and --weight do not apply to LIBSVM text, nor do --qid, "
                 "--base-margin and the label's bounds",
                 reader->source->name);
    /* A file for prediction that has no labels would silently lose each row's first entry. */
    if (svm->has_weights && pgw_reader_is_predicting(reader))
        pgw_warn(reader->engine, "%s: the first pair of each line is read as label:weight",
                 reader->source->name);
}

static pgw_status read_sources(libsvm *svm, pgw_error *error)
{
    pgw_reader *reader = svm->reader;
    pgw_grammar grammar = {.parse = parse_chunk, .settle = settle_chunk, .context = svm};

    PGW_TRY(make_schema(svm, error));
    PGW_TRY(list_ignored(svm, error));
    PGW_TRY(detect_roles(svm, error));
    warn_of_roles(svm);
    PGW_TRY(pgw_reader_keep_own(reader, error));
    PGW_TRY(pgw_chunks_init(reader->engine, &svm->chunks, reader->input->memory_bytes, error));
    while (reader->source) {
        PGW_TRY(pgw_chunks_read(&svm->chunks, reader, &grammar, error));
        PGW_TRY(pgw_reader_advance(reader, error));
    }
    reader->schema->features = svm->features;
    if (svm->dropped_values)
        pgw_warn(reader->engine,
                 "passed over %" PRIu64 " %s with an index above %" PRIu32
                 ", the cache's last feature; to use such features, ingest all the files anew",
                 svm->dropped_values, svm->dropped_values == 1 ? "entry" : "entries",
                 svm->features - 1);
    PGW_TRY(pgw_reader_pool(reader, NULL, error));
    return pgw_summarize(reader, NULL, NULL, error);
}

pgw_status pgw_read_libsvm(pgw_reader *reader, pgw_error *error)
{
    libsvm svm = {.reader = reader};
    pgw_status status = read_sources(&svm, error);

    pgw_chunks_clear(&svm.chunks);
    pgw_free(svm.ignored);
    return status;
}
