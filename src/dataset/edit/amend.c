/*
 * Changing a finished dataset. New fields and names are new parts beside the old pages. New groups
 * that cross pages, and new types, change every page: then the amended dataset becomes the source
 * of a build.
 */
#include "dataset/binning/cuts.h"
#include "dataset/build/groups.h"
#include "dataset/build/writer.h"
#include "dataset/edit/edit.h"
#include "dataset/format/share.h"

#include <inttypes.h>
#include <math.h>

typedef struct amendment {
    pgw_dataset *old;
    bool has_new_schema;
} amendment;

/* Gives a dictionary the categories of the old one, unless it states its own. */
static pgw_status inherit(pgw_schema *schema, const pgw_dictionary *old, pgw_error *error)
{
    pgw_dictionary *given = pgw_schema_dictionary(schema, old->feature);
    bool named = given && given->names.count;

    if (given && !named && old->names.count)
        given->count = 0;

    if (!named)
        return pgw_schema_copy_categories(schema, old->feature, old, error);
    for (uint32_t code = 0; code < old->names.count; code++) {
        const char *name = pgw_names_get(&old->names, code);
        uint32_t moved = pgw_names_find(&given->names, name, pgw_names_length(&old->names, code));

        if (moved != PGW_NONE && moved != code)
            return PGW_FAIL(
                error, PGW_ERR_INPUT,
                "the schema gives \"%.200s\" the code %u, but the dataset's rows have it as %u",
                name, moved, code);
    }
    return PGW_OK;
}

/* The new schema keeps the names, roles and categories of which it says nothing. */
static pgw_status begin_schema(const pgw_schema *old, const pgw_schema *given, pgw_schema **schema,
                               pgw_error *error)
{
    if (given->features != old->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the schema has %u features, but the dataset has %u",
                        given->features, old->features);
    PGW_TRY(pgw_check_schema(given, error));
    PGW_TRY(pgw_schema_copy(old->engine, given, schema, error));
    PGW_TRY(pgw_schema_set_roles(*schema, given->label ? given->label : old->label,
                                 given->weight ? given->weight : old->weight, error));
    if (!given->conventions)
        PGW_TRY(pgw_schema_set_conventions(*schema, old->conventions, error));
    for (uint32_t i = 0; given->names.count == 0 && i < old->names.count; i++)
        PGW_TRY(pgw_schema_add_name(*schema, pgw_names_get(&old->names, i), error));
    for (uint32_t i = 0; i < old->dictionary_count; i++) {
        uint32_t feature = old->dictionaries[i].feature;

        if (feature == PGW_LABEL || pgw_schema_is_categorical(given, feature))
            PGW_TRY(inherit(*schema, &old->dictionaries[i], error));
    }
    return PGW_OK;
}

static bool types_differ(const pgw_schema *a, const pgw_schema *b)
{
    for (uint32_t feature = 0; feature < a->features; feature++)
        if (pgw_schema_is_categorical(a, feature) != pgw_schema_is_categorical(b, feature) ||
            pgw_schema_categories(a, feature) != pgw_schema_categories(b, feature))
            return true;
    return false;
}

static pgw_status build_from(pgw_writer *self, pgw_dataset *source, bool retyped, pgw_error *error)
{
    pgw_page_builder *builder = &self->intake.builder;
    const pgw_info *info = pgw_dataset_info(source);
    bool has_raw = pgw_has_raw_pages(source);
    bool ellpack_alone =
        pgw_dataset_set(source, PGW_PART_ELLPACK) && !pgw_dataset_set(source, PGW_PART_GHIST);
    pgw_build_options options = {
        .max_bin = info->cuts ? info->cuts->max_bin : PGW_MAX_BIN_DEFAULT,
        .reference = info->cuts && !retyped ? source : NULL,
        .kind = ellpack_alone ? PGW_KIND_ELLPACK : PGW_KIND_GHIST,
        .raw_only = !info->cuts,
        .no_raw = !has_raw,
    };

    PGW_TRY(pgw_writer_begin_anew(self, source, options, error));
    self->table->history.alteration = PGW_AMENDED;
    self->intake.schema = builder->schema = pgw_schema_retain(info->schema);
    builder->counts_categories = retyped;
    PGW_TRY(pgw_intake_take_cuts(&self->intake, error));
    return pgw_copy_rows(builder, source, has_raw ? PGW_KIND_SPARSE : options.kind, error);
}

/* A build keeps one set of cuts. Others may go only if they can be made again. */
static pgw_status check_rebuild(const pgw_writer *self, bool retyped, pgw_error *error)
{
    const pgw_manifest *manifest = &self->change.manifest;
    const pgw_dataset *dataset = self->dataset;
    const pgw_listing *first = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);
    bool has_raw = pgw_has_raw_pages(dataset);

    if (retyped && !has_raw)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "other types or categories need the raw pages, which were dropped or never kept");
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == PGW_PART_CUTS && at->max_bin != pgw_max_bin_of(dataset) &&
            (at == first || !has_raw))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "this change makes every page anew, and would lose the cuts of max_bin "
                            "%u: drop them first",
                            at->max_bin);
    return PGW_OK;
}

static pgw_status rebuild(amendment *edit, pgw_writer *self, bool retyped, pgw_error *error)
{
    PGW_TRY(check_rebuild(self, retyped, error));
    pgw_report(self->engine, PGW_LEVEL_INFO, "making every page anew, for %s",
               retyped ? "the new types" : "groups that would cross pages");
    pgw_dataset_close(pgw_steal(&edit->old));
    self->intake.amends = false;

    pgw_dataset *source = pgw_steal(&self->dataset);
    pgw_status status = build_from(self, source, retyped, error);

    pgw_dataset_close(source);
    return status == PGW_OK ? pgw_writer_finish_build(self, error) : status;
}

static pgw_status end_batches(const amendment *edit, pgw_writer *self, pgw_error *error)
{
    const pgw_page_fields *fields = &self->intake.builder.page.fields;
    pgw_dataset *dataset = self->dataset;
    float *feature_weights = NULL;

    PGW_TRY(pgw_page_builder_end(&self->intake.builder, error));
    if (fields->has_rows && pgw_intake_rows(&self->intake) != pgw_dataset_info(dataset)->rows)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the batches have %" PRIu64 " rows, but the dataset has %" PRIu64,
                        pgw_intake_rows(&self->intake), pgw_dataset_info(dataset)->rows);
    if (self->intake.batches)
        PGW_TRY(pgw_batches_end(self->intake.batches, &feature_weights, error));
    if (!fields->has_rows && !feature_weights && !edit->has_new_schema)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the amendment has no rows, no feature weights and no schema");
    if (feature_weights)
        pgw_dataset_put_weights(dataset, feature_weights);
    if (fields->facts[pgw_field_of(PGW_PART_BASE_MARGIN)].width)
        PGW_TRY(pgw_conventions_forget(self->intake.schema, PGW_BASE_MARGIN, error));
    PGW_TRY(pgw_writer_end_pages(self, error));
    pgw_dataset_describe(dataset);
    return PGW_OK;
}

static pgw_status check_classes(void *context, const pgw_window *window, pgw_error *error)
{
    const pgw_info *info = context;
    const pgw_page *page = window->pages[0];
    float classes = (float)pgw_schema_categories(info->schema, PGW_LABEL);

    for (uint32_t row = 0; row < page->rows; row++)
        if (info->targets > 1 || page->labels[row] < 0 || page->labels[row] >= classes ||
            page->labels[row] != truncf(page->labels[row]))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the label of row %" PRIu64 " is not a code of the schema's classes",
                            page->base_row + row);
    return PGW_OK;
}

static pgw_status finish(void *context, pgw_writer *self, pgw_error *error)
{
    amendment *edit = context;
    const pgw_page_fields *fields = &self->intake.builder.page.fields;
    pgw_dataset *dataset = self->dataset;
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_schema *old = pgw_dataset_info(edit->old)->schema;
    pgw_iter_options labels = {PGW_KIND_METADATA, .labels = true};

    PGW_TRY(end_batches(edit, self, error));
    if (info->has_labels &&
        pgw_schema_categories(info->schema, PGW_LABEL) != pgw_schema_categories(old, PGW_LABEL))
        PGW_TRY(
            pgw_walk(dataset, labels, 1, "checking labels", check_classes, (void *)info, error));

    bool retyped = types_differ(old, info->schema);

    if (retyped || fields->group_is_split)
        return rebuild(edit, self, retyped, error);
    PGW_TRY(pgw_check_groups(dataset, fields->qids, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++)
        if (fields->facts[pgw_field_of(part)].width)
            PGW_TRY(pgw_change_put(&self->change, dataset, part, error));
    if (info->feature_weights &&
        pgw_dataset_listing(dataset, PGW_PART_FEATURE_WEIGHTS).generation == 0)
        PGW_TRY(pgw_change_put(&self->change, dataset, PGW_PART_FEATURE_WEIGHTS, error));
    PGW_TRY(pgw_change_put(&self->change, dataset, PGW_PART_SCHEMA, error));
    return pgw_change_publish(&self->change, error);
}

static void close_amendment(void *context)
{
    amendment *edit = context;

    pgw_dataset_close(edit->old);
    pgw_free(edit);
}

pgw_status pgw_writer_amend(pgw_dataset *dataset, const pgw_schema *schema, pgw_writer **writer,
                            pgw_error *error)
{
    const pgw_schema *old = pgw_dataset_info(dataset)->schema;
    PGW_AUTO(pgw_writer_close) pgw_writer *self = NULL;
    amendment *edit;

    *writer = NULL;
    PGW_TRY(pgw_refuse_view(dataset, "be amended", error));
    PGW_TRY(pgw_refuse_share(pgw_dataset_table(dataset), "be amended", error));
    PGW_TRY(pgw_writer_create(pgw_dataset_engine(dataset), &self, error));
    PGW_TRY(pgw_alloc(self->engine, &edit, 1, sizeof *edit, "a writer", error));
    *edit = (amendment){pgw_dataset_retain(dataset), .has_new_schema = schema != NULL};
    self->edit = (pgw_edit){finish, close_amendment, edit};
    self->intake.amends = true;
    PGW_TRY(pgw_change_amend(&self->change, dataset, error));
    PGW_TRY(pgw_dataset_copy(dataset, &self->dataset, error));
    PGW_TRY(begin_schema(old, schema ? schema : old, &self->intake.schema, error));
    pgw_dataset_put_schema(self->dataset, self->intake.schema);
    self->pages.dataset = self->dataset;
    self->intake.precision.watches_labels = true;
    pgw_intake_begin_pass(&self->intake,
                          (pgw_page_sink){pgw_page_writer_add_fields, .context = &self->pages});
    self->intake.builder.page.shape.paging = pgw_dataset_table(dataset);
    *writer = pgw_steal(&self);
    return PGW_OK;
}
