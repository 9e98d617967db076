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
#include "dataset/table/pieces.h"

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
static pgw_status begin_schema(pgw_dataset *dataset, const pgw_schema *old, const pgw_schema *given,
                               pgw_error *error)
{
    if (given->features != old->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the schema has %u features, but the dataset has %u",
                        given->features, old->features);
    PGW_TRY(pgw_check_schema(given, error));
    pgw_schema_release(dataset->schema);
    PGW_TRY(pgw_schema_copy(old->engine, given, &dataset->schema, error));
    PGW_TRY(pgw_schema_set_roles(dataset->schema, given->label ? given->label : old->label,
                                 given->weight ? given->weight : old->weight, error));
    if (!given->conventions)
        PGW_TRY(pgw_schema_set_conventions(dataset->schema, old->conventions, error));
    for (uint32_t i = 0; given->names.count == 0 && i < old->names.count; i++)
        PGW_TRY(pgw_schema_add_name(dataset->schema, pgw_names_get(&old->names, i), error));
    for (uint32_t i = 0; i < old->dictionary_count; i++) {
        uint32_t feature = old->dictionaries[i].feature;

        if (feature == PGW_LABEL || pgw_schema_is_categorical(given, feature))
            PGW_TRY(inherit(dataset->schema, &old->dictionaries[i], error));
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
    bool has_raw = source->sets[PGW_PART_SPARSE] != NULL;
    bool ellpack_alone = source->sets[PGW_PART_ELLPACK] && !source->sets[PGW_PART_GHIST];
    pgw_build_options options = {
        .max_bin = source->bins ? source->cuts.max_bin : PGW_MAX_BIN_DEFAULT,
        .page_rows = source->table->page_rows,
        .reference = source->bins && !retyped ? source : NULL,
        .kind = ellpack_alone ? PGW_KIND_ELLPACK : PGW_KIND_GHIST,
        .raw_only = !source->bins,
        .no_raw = !has_raw,
    };

    pgw_change_start_over(&self->build.change);
    PGW_TRY(pgw_writer_begin(self, options, error));
    PGW_TRY(pgw_history_copy(self->build.engine, &source->table->history,
                             &self->build.dataset->table->history, error));
    self->build.dataset->table->history.alteration = PGW_AMENDED;
    self->build.dataset->schema = builder->schema = pgw_schema_retain(source->schema);
    builder->counts_categories = retyped;
    self->build.dataset->feature_weights = source->feature_weights;
    source->feature_weights = NULL;
    PGW_TRY(pgw_build_take_cuts(&self->build, error));
    return pgw_copy_rows(builder, source, has_raw ? PGW_KIND_SPARSE : options.kind, error);
}

/* A build keeps one set of cuts. Others may go only if they can be made again. */
static pgw_status check_rebuild(const pgw_writer *self, bool retyped, pgw_error *error)
{
    const pgw_manifest *manifest = &self->build.change.manifest;
    const pgw_dataset *dataset = self->build.dataset;
    const pgw_listing *first = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);
    bool has_raw = dataset->sets[PGW_PART_SPARSE] != NULL;

    if (retyped && !has_raw)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "other types or categories need the raw pages, which were dropped or never kept");
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == PGW_PART_CUTS && at->max_bin != dataset->cuts.max_bin &&
            (at == first || !has_raw))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "this change makes every page anew, and would lose the cuts of max_bin "
                            "%u: drop them first",
                            at->max_bin);
    return PGW_OK;
}

static pgw_status rebuild(amendment *edit, pgw_writer *self, bool retyped, pgw_error *error)
{
    pgw_dataset *source = self->build.dataset;

    PGW_TRY(check_rebuild(self, retyped, error));
    pgw_report(self->build.engine, PGW_LEVEL_INFO, "making every page anew, for %s",
               retyped ? "the new types" : "groups that would cross pages");
    pgw_dataset_close(edit->old);
    edit->old = self->build.dataset = NULL;
    self->intake.amends = false;

    pgw_status status = build_from(self, source, retyped, error);

    pgw_dataset_close(source);
    return status == PGW_OK ? pgw_writer_finish_build(self, error) : status;
}

static pgw_status end_batches(const amendment *edit, pgw_writer *self, pgw_error *error)
{
    const pgw_page_fields *fields = &self->intake.builder.page.fields;
    pgw_dataset *dataset = self->build.dataset;
    float *feature_weights = NULL;

    PGW_TRY(pgw_page_builder_end(&self->intake.builder, error));
    if (fields->has_rows && pgw_intake_rows(&self->intake) != dataset->info.rows)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the batches have %" PRIu64 " rows, but the dataset has %" PRIu64,
                        pgw_intake_rows(&self->intake), dataset->info.rows);
    if (self->intake.batches)
        PGW_TRY(pgw_batches_end(self->intake.batches, &feature_weights, error));
    if (!fields->has_rows && !feature_weights && !edit->has_new_schema)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the amendment has no rows, no feature weights and no schema");
    if (feature_weights) {
        pgw_free(dataset->feature_weights);
        dataset->feature_weights = feature_weights;
        dataset->listings[PGW_PART_FEATURE_WEIGHTS] = (pgw_listing){0};
    }
    if (fields->facts[pgw_field_of(PGW_PART_BASE_MARGIN)].width)
        PGW_TRY(pgw_conventions_forget(dataset->schema, PGW_BASE_MARGIN, error));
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
    pgw_dataset *dataset = self->build.dataset;
    pgw_iter_options labels = {PGW_KIND_METADATA, .labels = true};

    PGW_TRY(end_batches(edit, self, error));
    if (dataset->info.has_labels && pgw_schema_categories(dataset->schema, PGW_LABEL) !=
                                        pgw_schema_categories(edit->old->schema, PGW_LABEL))
        PGW_TRY(
            pgw_walk(dataset, labels, 1, "checking labels", check_classes, &dataset->info, error));

    bool retyped = types_differ(edit->old->schema, dataset->schema);

    if (retyped || fields->group_is_split)
        return rebuild(edit, self, retyped, error);
    PGW_TRY(pgw_check_groups(dataset, fields->qids, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++)
        if (fields->facts[pgw_field_of(part)].width)
            PGW_TRY(pgw_change_put(&self->build.change, dataset, part, error));
    if (dataset->feature_weights && dataset->listings[PGW_PART_FEATURE_WEIGHTS].generation == 0)
        PGW_TRY(pgw_change_put(&self->build.change, dataset, PGW_PART_FEATURE_WEIGHTS, error));
    PGW_TRY(pgw_change_put(&self->build.change, dataset, PGW_PART_SCHEMA, error));
    return pgw_change_publish(&self->build.change, error);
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
    const pgw_schema *old = dataset->schema;
    PGW_AUTO(pgw_writer_close) pgw_writer *self = NULL;
    amendment *edit;

    *writer = NULL;
    PGW_TRY(pgw_refuse_view(dataset, "be amended", error));
    PGW_TRY(pgw_refuse_share(dataset, "be amended", error));
    PGW_TRY(pgw_writer_create(dataset->info.engine, &self, error));
    PGW_TRY(pgw_alloc(self->build.engine, &edit, 1, sizeof *edit, "a writer", error));
    *edit = (amendment){pgw_dataset_retain(dataset), .has_new_schema = schema != NULL};
    self->edit = (pgw_edit){finish, close_amendment, edit};
    self->intake.amends = true;
    PGW_TRY(pgw_change_amend(&self->build.change, dataset, error));
    PGW_TRY(pgw_dataset_copy(dataset, &self->build.dataset, error));
    PGW_TRY(begin_schema(self->build.dataset, old, schema ? schema : old, error));
    self->intake.precision.watches_labels = true;
    pgw_intake_begin_pass(&self->intake,
                          (pgw_page_sink){pgw_page_writer_add_fields, .context = &self->pages});
    self->intake.builder.page.shape.paging = self->build.dataset->table;
    *writer = pgw_steal(&self);
    return PGW_OK;
}
