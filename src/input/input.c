#include "input/reader.h"

#include <inttypes.h>

/* An absent text differs from an empty one, which hashes its NUL. */
static uint64_t hash_text(const char *text, uint64_t seed)
{
    return pgw_hash(text ? text : "", text ? strlen(text) + 1 : 0, seed);
}

static uint64_t hash_list(const char *const *list, uint64_t seed)
{
    for (; list && *list; list++)
        seed = hash_text(*list, seed);
    return hash_text(NULL, seed);
}

static uint64_t hash_options(const pgw_file_options *options, uint64_t seed)
{
    uint32_t choices[] = {
        options->format,     options->header,     options->drop_unlabeled,    options->decimal,
        options->date_order, options->first_line, (uint8_t)options->delimiter};
    const char *texts[] = {options->label,
                           options->weight,
                           options->qid,
                           options->label_lower_bound,
                           options->label_upper_bound,
                           options->base_margin,
                           options->encoding};

    seed = pgw_hash(choices, sizeof choices, seed);
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        seed = hash_text(texts[i], seed);
    seed = hash_list(options->ignore, seed);
    seed = hash_list(options->categorical, seed);
    seed = hash_list(options->not_missing, seed);
    return hash_list(options->missing, seed);
}

static pgw_status read_sources(pgw_reader *reader, pgw_error *error)
{
    if (reader->input->places)
        reader->input->places->unit = reader->format == PGW_FORMAT_NPY ? "row" : "line";
    switch (reader->format) {
    case PGW_FORMAT_NPY:
        return pgw_read_npy(reader, error);
    case PGW_FORMAT_LIBSVM:
        return pgw_read_libsvm(reader, error);
    default:
        return pgw_read_csv(reader, error);
    }
}

pgw_status pgw_input_read(pgw_engine *engine, const pgw_input *input, pgw_schema **schema,
                          uint64_t *fingerprint, pgw_error *error)
{
    PGW_TRACE_SCOPE(engine, "read the source", -1);
    uint64_t choices = hash_options(input->options, 0);
    pgw_reader reader;

    *schema = NULL;
    PGW_TRY(pgw_ranks_compare(engine, &choices, sizeof choices, "their options for reading files",
                              error));

    pgw_status status = pgw_reader_open(engine, input, &reader, error);

    if (status == PGW_OK)
        status = read_sources(&reader, error);
    if (status == PGW_OK) {
        *schema = pgw_schema_retain(reader.schema);
        *fingerprint = hash_options(input->options, reader.shards.fingerprint);
    }
    pgw_reader_close(&reader);
    return status;
}
