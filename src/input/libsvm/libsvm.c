/* Turns lines of `label[:weight] [qid:N] index:value ... [# comment]` into CSR batches. */
#include "input/libsvm/tokens.h"
#include "input/reader/chunks.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENTRY_BYTES_MIN 4 /* " 1:1" */

typedef struct libsvm {
    pgw_reader *reader;
    pgw_interpreter *interpreter; /* the reader's */
    bool has_weights;             /* as the first row has, and so every row */
    bool has_qids;                /* likewise */
    bool is_plain;                /* no feature has categories or an origin */
    uint32_t *ignored;            /* rising */
    uint32_t ignored_count;
    uint32_t features; /* so far */
    uint64_t dropped_values;
    pgw_chunks chunks;
} libsvm;

typedef struct entry {
    uint32_t index;
    float value;
} entry;

typedef struct new_category {
    uint32_t row;
    uint32_t target;
    pgw_number number;
} new_category;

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

/* Whether the token is a number or is missing, which gives NaN. */
static bool read_number(const libsvm *svm, pgw_span token, pgw_number *number)
{
    *number = (pgw_number){0};
    if (!pgw_read_number(&svm->interpreter->conventions.missing, token, &number->value))
        return false;
    *number = pgw_number_in(token, number->value);
    return true;
}

/* Stores a value of the row being parsed. A new category is left for `settle`, with the code 0. */
static pgw_status convert(const libsvm *svm, pgw_chunk *chunk, uint32_t target, pgw_number number,
                          float *place, pgw_problem *problem)
{
    pgw_value value;

    *problem = pgw_convert_number(svm->interpreter, target, number, &value);
    *place = *problem == PGW_PROBLEM_NONE ? value.value : 0;
    if (*problem == PGW_PROBLEM_NONE)
        return pgw_precision_note(svm->interpreter->precision, &chunk->noted, chunk->rows, target,
                                  value.number, false, &chunk->error);
    if (*problem != PGW_PROBLEM_NEW_NAME)
        return PGW_OK;
    *problem = PGW_PROBLEM_NONE;
    PGW_TRY(pgw_chunk_grow(svm->reader->engine, chunk, &chunk->notes, chunk->note_count + 1,
                           sizeof(new_category)));
    ((new_category *)chunk->notes)[chunk->note_count++] =
        (new_category){chunk->rows, target, number};
    return PGW_OK;
}

/* Parses the label or the weight. A label that is to be dropped becomes NaN. */
static pgw_status parse_role(const libsvm *svm, pgw_chunk *chunk, uint32_t target, pgw_span token,
                             float *value)
{
    const char *part = pgw_role_name(target);
    pgw_problem problem;
    pgw_number number;

    if (!read_number(svm, token, &number))
        return refuse(chunk, part, token, "is not a number, as LIBSVM text requires");
    PGW_TRY(convert(svm, chunk, target, number, value, &problem));
    if (problem == PGW_PROBLEM_NO_LABEL && svm->interpreter->drop_unlabeled)
        *value = NAN;
    else if (problem != PGW_PROBLEM_NONE)
        return refuse(chunk, part, token, pgw_problem_text(problem));
    return PGW_OK;
}

/* Prediction takes rows in any order, whatever their queries. */
static bool keeps_qids(const libsvm *svm)
{
    return svm->has_qids && !pgw_is_predicting(svm->interpreter);
}

static pgw_status parse_qid(const libsvm *svm, pgw_chunk *chunk, pgw_span label, const char **at)
{
    const char *after = *at;
    pgw_span token = take_token(&after);
    uint64_t qid;

    if (is_qid(token) != svm->has_qids && !pgw_is_predicting(svm->interpreter))
        return refuse(chunk, "label", label,
                      svm->has_qids ? "has no qid after it, but the first row has one"
                                    : "has a qid after it, but the first row has none");
    if (!is_qid(token))
        return PGW_OK;
    if (!pgw_parse_integer(span_after(token, strlen("qid:")), &qid))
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
    const pgw_interpreter *interpreter = svm->interpreter;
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
        if (!pgw_read_number(&interpreter->conventions.missing, take_token(at), &parsed->value))
            return refuse(
                chunk, "entry", span_between(begin, *at),
                "has a value that is not a number; give it to `missing` if it means none");
    }
    if (is_ignored(svm, parsed->index))
        parsed->value = NAN;
    if (index >= interpreter->schema->features) {
        chunk->dropped_values += !isnan(parsed->value);
        parsed->value = NAN;
    }
    if (svm->is_plain && pgw_is_ordinary(interpreter, parsed->index, parsed->value))
        return PGW_OK;

    pgw_number number = pgw_number_in(span_between(value, *at), parsed->value);
    pgw_problem problem;

    PGW_TRY(convert(svm, chunk, parsed->index, number, &parsed->value, &problem));
    if (problem != PGW_PROBLEM_NONE)
        return refuse(chunk, "entry", span_between(begin, *at), pgw_problem_text(problem));
    return PGW_OK;
}

/* Sorts the entries from `first` to before `end`, by way of the room behind the chunk's notes. */
static pgw_status sort_entries(const libsvm *svm, pgw_chunk *chunk, uint64_t first, uint64_t end,
                               const char *line)
{
    size_t count = end - first;

    PGW_TRY(pgw_chunk_grow(svm->reader->engine, chunk, &chunk->notes,
                           chunk->note_count * sizeof(new_category) + count * sizeof(entry), 1));

    entry *entries = (entry *)((new_category *)chunk->notes + chunk->note_count);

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
    uint32_t widths[PGW_ROLES] = {1, [PGW_LABEL - PGW_WEIGHT] = svm->has_weights,
                                  [PGW_LABEL - PGW_QID] = keeps_qids(svm)};

    PGW_TRY(pgw_role_arrays_grow(engine, &chunk->roles, widths, chunk->lines, &chunk->error));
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

static float *place_of(const pgw_chunk *chunk, uint32_t row, uint32_t target)
{
    uint64_t at = chunk->offsets[row];

    if (target == PGW_LABEL)
        return pgw_role_value(&chunk->roles, target, row);
    while (chunk->indices[at] != target)
        at++;
    return &chunk->values[at];
}

static pgw_status settle_chunk(void *context, pgw_chunk *chunk, pgw_error *error)
{
    libsvm *svm = context;

    svm->features = MIN(MAX(svm->features, chunk->features), svm->interpreter->schema->features);
    chunk->features = svm->features;
    svm->dropped_values += chunk->dropped_values;
    for (uint32_t i = 0; i < chunk->note_count; i++) {
        new_category note = ((const new_category *)chunk->notes)[i];
        pgw_value value;
        pgw_problem problem =
            pgw_convert_number(svm->interpreter, note.target, note.number, &value);

        PGW_TRY(pgw_add_name(svm->interpreter, note.target, &value, &problem, error));
        if (problem != PGW_PROBLEM_NONE)
            return PGW_FAIL(
                error, PGW_ERR_INPUT, "%s, line %" PRIu64 ": %s %s", svm->reader->source->name,
                pgw_chunk_line(svm->reader, chunk, chunk->text + chunk->starts[note.row]),
                value.spelling.text, pgw_problem_text(problem));
        *place_of(chunk, note.row, note.target) = value.value;
    }
    return PGW_OK;
}

/* Looks ahead to the first row, through as many files of comments as it takes. */
static pgw_status detect_roles(libsvm *svm, pgw_error *error)
{
    for (pgw_source *source = svm->reader->source; source; source = source->next) {
        pgw_span lines;
        size_t offset = 0;

        do {
            PGW_TRY(pgw_source_peek(source, (pgw_splitter){0}, offset, KIB, &lines, error));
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

    if (svm->interpreter->intent.expected) {
        svm->features = svm->interpreter->intent.expected->features;
        return pgw_adopt_expected(svm->interpreter, error);
    }
    /* The width is known only at the end. Until then the schema has room for any index. */
    PGW_TRY(pgw_schema_create(reader->engine, PGW_FEATURES_MAX, &svm->interpreter->schema, error));
    for (const char *const *option = reader->options->categorical; option && *option; option++) {
        uint32_t index;

        PGW_TRY(index_of_option(*option, &index, error));
        PGW_TRY(pgw_schema_set_categorical(svm->interpreter->schema, index, 0, error));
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
                 "%s: `label` and `weight` do not apply to LIBSVM text, nor do `qid`, "
                 "`base_margin` and the label's bounds",
                 reader->source->name);
    if (svm->has_weights && pgw_is_predicting(svm->interpreter))
        pgw_warn(reader->engine, "%s: the first pair of each line is read as label:weight",
                 reader->source->name);
}

/* Whether each line has rising indices from its start, so that its label:weight may be an entry. */
static bool may_lack_labels(pgw_span lines)
{
    for (const char *at = lines.text; at < span_end(lines); skip_line(&at)) {
        pgw_span first = take_token(&at);
        pgw_span second = take_token(&at);
        uint64_t label, index = UINT64_MAX;

        if (first.length &&
            (!parse_index(first.text, span_end(first), &label) ||
             (second.length && !parse_index(second.text, span_end(second), &index)) ||
             label >= index))
            return false;
    }
    return true;
}

/* A file for prediction that has no labels would lose each row's first entry. */
static pgw_status check_labeled(const libsvm *svm, pgw_error *error)
{
    const pgw_reader *reader = svm->reader;
    pgw_span lines;

    if (!svm->has_weights || !pgw_is_predicting(svm->interpreter) || reader->options->format)
        return PGW_OK;
    PGW_TRY(pgw_source_peek(reader->source, (pgw_splitter){0}, 0, PGW_SNIFF_BYTES, &lines, error));
    if (!may_lack_labels(lines))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "%s: the first pair of each line could be an entry, or label:weight. Begin "
                    "each line with a label, such as 0; or if it has one, set `format` to libsvm",
                    reader->source->name);
}

static pgw_status read_sources(libsvm *svm, pgw_error *error)
{
    pgw_reader *reader = svm->reader;
    pgw_grammar grammar = {.parse = parse_chunk, .settle = settle_chunk, .context = svm};

    PGW_TRY(make_schema(svm, error));
    svm->is_plain = svm->interpreter->schema->dictionary_count == 0 &&
                    svm->interpreter->precision->conventions.feature_count == 0;
    PGW_TRY(list_ignored(svm, error));
    PGW_TRY(detect_roles(svm, error));
    PGW_TRY(check_labeled(svm, error));
    warn_of_roles(svm);
    PGW_TRY(pgw_reader_keep_own(reader, error));
    PGW_TRY(pgw_chunks_init(reader->engine, &svm->chunks, reader->input->memory_bytes, error));
    while (reader->source) {
        PGW_TRY(pgw_chunks_read(&svm->chunks, reader, &grammar, error));
        PGW_TRY(pgw_reader_advance(reader, error));
    }
    svm->interpreter->schema->features = svm->features;
    if (svm->dropped_values)
        pgw_warn(
            reader->engine,
            "passed over %" PRIu64 " %s with an index above %" PRIu32
            ", the last feature of the training set%s",
            svm->dropped_values, svm->dropped_values == 1 ? "entry" : "entries", svm->features - 1,
            svm->interpreter->intent.extends ? "; to use such features, ingest all the files anew"
                                             : "");
    return pgw_reader_finish(reader, NULL, error);
}

pgw_status pgw_read_libsvm(pgw_reader *reader, pgw_error *error)
{
    libsvm svm = {reader, .interpreter = &reader->interpreter};
    pgw_status status = read_sources(&svm, error);

    pgw_chunks_clear(&svm.chunks);
    pgw_free(svm.ignored);
    return status;
}
