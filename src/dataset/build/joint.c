#include "dataset/build/joint.h"

#include "dataset/format/share.h"
#include "input/columns/union.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

static pgw_status compare_options(pgw_engine *engine, const char *path,
                                  const pgw_build_options *options, pgw_error *error)
{
    const pgw_schema *schema = options->schema;
    uint64_t choices[] = {
        path != NULL,
        options->max_bin,
        options->raw_only,
        options->no_raw,
        options->extends,
        options->reference ? pgw_dataset_info(options->reference)->cuts->fingerprint : 0,
        schema ? pgw_hash_names(schema, schema->features) : 0};

    return pgw_ranks_compare(engine, choices, sizeof choices, "their options for the build", error);
}

static pgw_status compare_cuts(pgw_engine *engine, const pgw_cuts *cuts, pgw_error *error)
{
    uint64_t bins = cuts->offsets ? cuts->offsets[cuts->features] : 0;

    return pgw_ranks_compare(engine, cuts->values, bins * sizeof(float), "the cuts they were given",
                             error);
}

pgw_status pgw_joint_begin(pgw_joint *self, pgw_engine *engine, const char *path,
                           const pgw_build_options *options, pgw_change *change, pgw_error *error)
{
    bool several = pgw_rank_count(engine) > 1;
    pgw_path own;

    self->is_under_way = true;

    /* No rank makes the directory before all have looked. */
    if (several && path && access(path, F_OK) != 0 && errno == ENOENT)
        PGW_TRY(pgw_copy_text(engine, &self->new_directory, path, error));
    if (several)
        PGW_TRY(compare_options(engine, path, options, error));
    if (path)
        PGW_TRY(pgw_share_place(engine, path, &own, error));
    return pgw_change_build(change, engine, path ? own.text : NULL, options->disks,
                            options->in_memory, error);
}

pgw_status pgw_joint_mark_share(pgw_engine *engine, const pgw_cuts *given_cuts, pgw_table *table,
                                pgw_error *error)
{
    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    PGW_TRY(compare_cuts(engine, given_cuts, error));

    table->share = (pgw_rank_share){
        .build = table->id, .rank = pgw_rank(engine), .ranks = pgw_rank_count(engine)};
    return pgw_broadcast(engine, 0, &table->share.build, sizeof table->share.build,
                         "starting a build", error);
}

pgw_status pgw_joint_end(pgw_joint *self, pgw_engine *engine, pgw_status status, pgw_error *error)
{
    if (!self->is_under_way)
        return status;
    self->is_under_way = false;
    status = pgw_ranks_end(engine, status, "the end of a build", error);
    /* It is empty for the last rank to get here. */
    if (status != PGW_OK && self->new_directory)
        rmdir(self->new_directory);
    pgw_free(self->new_directory);
    self->new_directory = NULL;
    return status;
}

/* What the rows of all ranks must have in common. */
typedef struct shape {
    uint32_t features;
    uint32_t widths[PGW_FIELDS];
    uint32_t sparse;
    uint32_t arrow;
    uint32_t groups_by_size;
} shape;

static shape shape_of(const pgw_intake *intake)
{
    const pgw_raw_page *page = &intake->builder.page;
    shape own = {.features = page->shape.features,
                 .sparse = page->shape.csr,
                 .arrow = intake->arrow != NULL,
                 .groups_by_size =
                     intake->batches && pgw_batches_have_group_sizes(intake->batches)};

    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        own.widths[field] = page->fields.facts[field].width;
    return own;
}

static pgw_status compare_shapes(const shape *own, const shape *first, uint32_t first_rank,
                                 pgw_error *error)
{
    if (own->arrow != first->arrow)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "it and rank %u must both give batches, or both Arrow streams", first_rank);
    if (own->features != first->features && !(own->sparse && first->sparse))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "its rows have %u features, but those of rank %u have %u", own->features,
                        first_rank, first->features);
    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        if (own->widths[field] != first->widths[field])
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "its rows have %u of the field \"%s\", but those of rank %u have %u",
                            own->widths[field], pgw_part_names[PGW_PART_LABEL + field], first_rank,
                            first->widths[field]);
    if (own->groups_by_size != first->groups_by_size)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "it and rank %u must both give \"qid\", or both \"group\"", first_rank);
    return PGW_OK;
}

/* Gives the last page the fields of all ranks, with the ranges of all their values. */
static pgw_status agree_on_fields(pgw_raw_page *page, const shape *first, pgw_error *error)
{
    for (uint32_t field = 0; field < PGW_FIELDS; field++) {
        pgw_set_facts *facts = &page->fields.facts[field];

        if (!page->fields.has_rows)
            *facts = (pgw_set_facts){.width = first->widths[field], INFINITY, -INFINITY};
        if (facts->width && field < PGW_FLOAT_FIELDS)
            PGW_TRY(pgw_ranks_widen(page->engine, &facts->least, &facts->most,
                                    pgw_part_names[PGW_PART_LABEL + field], error));
    }
    return PGW_OK;
}

pgw_status pgw_joint_agree_on_rows(pgw_joint *self, pgw_intake *intake, pgw_page_writer *pages,
                                   pgw_table *table, pgw_error *error)
{
    static const char what[] = "the shape of the rows";
    pgw_engine *engine = intake->engine;
    pgw_raw_page *page = &intake->builder.page;
    shape own = shape_of(intake);
    shape first = own;
    int64_t features = own.features;

    PGW_TRY(pgw_ranks_first(engine, page->fields.has_rows, &self->first_with_rows, what, error));
    if (self->first_with_rows == pgw_rank_count(engine))
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no rows");
    self->from_arrow = own.arrow;
    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    PGW_TRY(pgw_broadcast(engine, self->first_with_rows, &first, sizeof first, what, error));
    if (page->fields.has_rows)
        PGW_TRY(compare_shapes(&own, &first, self->first_with_rows, error));
    PGW_TRY(pgw_allreduce(engine, &features, 1, PGW_REDUCE_MAX, what, error));
    page->shape.features = (uint32_t)features;
    self->from_arrow = first.arrow;
    PGW_TRY(agree_on_fields(page, &first, error));
    PGW_TRY(pgw_page_writer_widen(pages, page, error));
    PGW_TRY(pgw_share_count(engine, table, page->fields.facts[pgw_field_of(PGW_PART_QID)].groups,
                            error));
    if (first.groups_by_size)
        table->share.first_group = table->totals.groups.before;
    return PGW_OK;
}

/* They "need come only once", and so on one rank. */
static pgw_status agree_on_feature_weights(pgw_intake *intake, const pgw_table *table,
                                           pgw_error *error)
{
    static const char what[] = "the feature weights";
    pgw_engine *engine = intake->engine;
    uint64_t bytes = table->features * sizeof(float);
    uint32_t first;

    PGW_TRY(pgw_ranks_first(engine, intake->feature_weights, &first, what, error));
    if (first == pgw_rank_count(engine))
        return PGW_OK;
    if (intake->feature_weights && intake->schema->features != table->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "it has weights for %u of the %u features",
                        intake->schema->features, table->features);
    PGW_TRY(pgw_grow(engine, &intake->feature_weights, bytes, 1, what, error));
    return pgw_broadcast(engine, first, intake->feature_weights, bytes, what, error);
}

static pgw_status unite(const pgw_joint *self, const pgw_intake *intake, const pgw_table *table,
                        pgw_schema **schema, pgw_error *error)
{
    PGW_TRY(pgw_agree_on_columns(intake->engine, self->first_with_rows, table->features, schema,
                                 error));
    return pgw_unite_categories(
        *schema, intake->builder.page.fields.has_rows ? table->entries : NULL, error);
}

/* Another rank has wider sparse batches. This one's keep their own width if they are replayed. */
static pgw_status widen_schema(pgw_intake *intake, const pgw_table *table, pgw_error *error)
{
    if (intake->schema->names.count)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "its batches name %u features, but another rank's have %u",
                        intake->schema->features, table->features);
    intake->narrow_schema = intake->schema;
    return pgw_schema_create(intake->engine, table->features, &intake->schema, error);
}

/* Batches give codes, and the intake has had its schema since the first with rows. */
static pgw_status agree_on_batches(const pgw_joint *self, pgw_intake *intake,
                                   const pgw_table *table, pgw_error *error)
{
    PGW_TRY(agree_on_feature_weights(intake, table, error));
    if (intake->schema && intake->schema->features < table->features)
        PGW_TRY(widen_schema(intake, table, error));
    if (!intake->options->reference)
        PGW_TRY(unite(self, intake, table, &intake->schema, error));
    else if (!intake->schema)
        intake->schema = pgw_schema_retain(intake->options->schema);
    return PGW_OK;
}

pgw_status pgw_joint_agree_on_names(const pgw_joint *self, pgw_intake *intake,
                                    const pgw_table *table, pgw_schema **found, pgw_error *error)
{
    if (pgw_rank_count(intake->engine) == 1 || (*found && !intake->arrow))
        return PGW_OK; /* the reader of files has seen to it */
    if (!intake->builder.page.fields.has_rows) {
        pgw_schema_release(*found);
        *found = NULL;
    }
    return self->from_arrow ? unite(self, intake, table, found, error)
                            : agree_on_batches(self, intake, table, error);
}
