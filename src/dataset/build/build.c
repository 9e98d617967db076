#include "dataset/build/build.h"

#include "dataset/binning/cuts.h"
#include "dataset/table/pieces.h"

#include <errno.h>
#include <unistd.h>

static pgw_status conflict(const char *text, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", text);
}

static pgw_status check_reference(const pgw_build_options *options, pgw_error *error)
{
    const pgw_info *reference = &options->reference->info;

    if (!reference->cuts)
        return conflict("the reference has no cuts", error);
    if (options->schema && options->schema != reference->schema)
        return conflict("give a schema or a reference, not both", error);
    if (options->cuts)
        return conflict("give cuts or a reference, not both", error);
    if (options->max_bin && options->max_bin != reference->cuts->max_bin)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin is %u, but the reference's is %u",
                        options->max_bin, reference->cuts->max_bin);
    return PGW_OK;
}

pgw_status pgw_check_build_options(const char *path, pgw_build_options *options, pgw_error *error)
{
    PGW_TRY(pgw_check_reserved(options->reserved, sizeof options->reserved, error));
    if (options->extends && (!options->schema || options->reference || options->cuts))
        return conflict("extends goes with a schema, and with neither cuts nor a reference", error);
    if (options->reference)
        PGW_TRY(check_reference(options, error));
    if (options->cuts && (options->max_bin || options->raw_only))
        return conflict("given cuts go with neither max_bin nor raw_only", error);
    if (options->page_rows > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a page has at most %u rows", PGW_PAGE_ROWS_MAX);
    if (options->kind && options->kind != PGW_KIND_GHIST && options->kind != PGW_KIND_ELLPACK)
        return conflict("a build makes GHist or Ellpack pages", error);
    if (options->raw_only && options->no_raw)
        return conflict("raw_only and no_raw together would leave no pages", error);
    if (options->in_memory && path)
        return conflict("a dataset in memory has no path", error);
    if (options->in_memory && options->disks && *options->disks)
        return conflict("a dataset in memory has no disks", error);
    return pgw_check_max_bin(&options->max_bin, error);
}

pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error)
{
    if (schema->names.count && schema->names.count != schema->features)
        return conflict("the schema names only some of its features", error);
    return PGW_OK;
}

static void release_options(pgw_build *self)
{
    pgw_dataset_close(self->options.reference);
    pgw_schema_release((pgw_schema *)self->options.schema);
}

pgw_status pgw_build_begin(pgw_build *self, pgw_build_options options, pgw_error *error)
{
    if (options.reference)
        options.schema = pgw_dataset_retain(options.reference)->schema;
    if (options.schema)
        pgw_schema_retain(options.schema);
    release_options(self);
    self->options = options;
    self->options.cuts = NULL;
    if (options.cuts)
        PGW_TRY(pgw_copy_cuts(self->engine, options.cuts, &self->given_cuts, error));

    PGW_TRY(pgw_dataset_create(self->engine, &self->dataset, error));

    pgw_table *table = self->dataset->table;

    table->directory = self->change.directory;
    table->directory.lock_fd = -1;
    table->directory.listing = NULL;
    table->directory.created = false;
    table->page_rows = options.page_rows;
    if (getentropy(&table->id, sizeof table->id) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot get a random number for the cache");

    return PGW_OK;
}

void pgw_build_clear(pgw_build *self)
{
    release_options(self);
    pgw_free((void *)self->given_cuts.offsets);
    pgw_free((void *)self->given_cuts.values);
}

pgw_status pgw_build_take_cuts(pgw_build *self, pgw_error *error)
{
    if (self->given_cuts.offsets)
        return pgw_adopt_cuts(self->dataset, &self->given_cuts, error);
    if (self->options.reference && !self->options.raw_only)
        return pgw_borrow_cuts(self->dataset, self->options.reference, error);
    return PGW_OK;
}

pgw_status pgw_build_open_set(const pgw_build *self, pgw_part part, pgw_page_set **set,
                              pgw_error *error)
{
    if (part == PGW_PART_SPARSE && self->options.no_raw)
        return pgw_set_open(self->dataset->table, pgw_binning_of(self->dataset), part,
                            &self->change.directory, NULL, PGW_ACCESS_CREATE, set, error);
    return pgw_change_open_set(&self->change, self->dataset, part, set, error);
}

static bool has_part(const pgw_dataset *dataset, pgw_part part)
{
    if (part < PGW_PAGED_PARTS)
        return dataset->sets[part];
    if (part == PGW_PART_FEATURE_WEIGHTS)
        return dataset->feature_weights;
    return part == PGW_PART_CUTS ? dataset->bins != NULL : part != PGW_PART_HITS;
}

uint32_t pgw_build_parts(const pgw_build *self)
{
    uint32_t parts = 0;

    for (pgw_part part = 0; part < PGW_PARTS; part++)
        parts |= (uint32_t)has_part(self->dataset, part) << part;
    return parts;
}

pgw_status pgw_build_put_all(pgw_build *self, pgw_error *error)
{
    for (pgw_part part = 0; part < PGW_PARTS; part++)
        if (has_part(self->dataset, part))
            PGW_TRY(pgw_change_put(&self->change, self->dataset, part, error));
    return PGW_OK;
}
