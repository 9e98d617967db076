/* The cutter's work on metadata. */
#include "dataset/cutter.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

static const char what[] = "filling a page";

static const struct {
    const char *plural;
    const char *fault; /* NULL if any value will do */
} field_texts[PGW_FIELDS] = {
    {"labels", "the label is not a finite number"},
    {"weights", "the weight is negative or not a finite number"},
    {"base margins", "the base margin is not a finite number"},
    {"lower bounds", NULL},
    {"upper bounds", NULL},
    {"query groups", NULL},
};

void pgw_describe_bad_row(const pgw_plain_batch *batch, uint64_t row, uint32_t feature,
                          const char *cause, pgw_error *error)
{
    row += batch->first_row;
    if (feature == PGW_NONE)
        pgw_error_set(error, PGW_ERR_INPUT, "batch %" PRIu64 ", row %" PRIu64 ": %s", batch->number,
                      row, cause);
    else
        pgw_error_set(error, PGW_ERR_INPUT, "batch %" PRIu64 ", row %" PRIu64 ", feature %u: %s",
                      batch->number, row, feature, cause);
}

static const float *floats_of(const pgw_plain_batch *batch, uint32_t field)
{
    const float *fields[PGW_FLOAT_FIELDS] = {batch->labels, batch->weights, batch->base_margins,
                                             batch->lower_bounds, batch->upper_bounds};

    return fields[field];
}

static uint32_t width_of(const pgw_plain_batch *batch, uint32_t field)
{
    if (field == pgw_field_of(PGW_PART_QID))
        return batch->qids != NULL;
    if (!floats_of(batch, field))
        return 0;
    if (field == pgw_field_of(PGW_PART_LABEL))
        return MAX(1, batch->targets);
    return field == pgw_field_of(PGW_PART_BASE_MARGIN) ? MAX(1, batch->margin_width) : 1;
}

pgw_status pgw_cutter_check_fields(pgw_cutter *self, const pgw_plain_batch *batch, pgw_error *error)
{
    for (uint32_t field = 0; field < PGW_FIELDS; field++) {
        const char *name = field_texts[field].plural;
        uint32_t width = width_of(batch, field);

        if (!self->has_rows)
            self->facts[field] = (pgw_set_facts){.width = width, INFINITY, -INFINITY};

        uint32_t earlier = self->facts[field].width;

        if (earlier && !width)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "batch %" PRIu64 " lacks the %s that earlier ones had", batch->number,
                            name);
        if (width && !earlier)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "batch %" PRIu64 " has %s, and earlier ones had none", batch->number,
                            name);
        if (width != earlier)
            return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has %u %s for a row, not %u",
                            batch->number, width, name, earlier);
    }
    self->has_rows = true;
    return PGW_OK;
}

static pgw_status add_floats(pgw_cutter *self, const pgw_plain_batch *batch, uint32_t field,
                             uint64_t first, uint32_t count, pgw_error *error)
{
    pgw_set_facts facts = self->facts[field];
    const float *from = floats_of(batch, field) + first * facts.width;
    float floor = field == pgw_field_of(PGW_PART_WEIGHT) ? 0 : -FLT_MAX;
    size_t size = (size_t)count * facts.width;

    PGW_TRY(pgw_grow(self->engine, &self->fields[field], self->rows + count,
                     facts.width * sizeof(float), what, error));

    float *into = self->fields[field] + (size_t)self->rows * facts.width;
    pgw_range range = batch->ranges[field];

    /* A field that has passed on the device is only copied. One that has not is searched here. */
    if (pgw_range_is_within(range, floor, FLT_MAX)) {
        memcpy(into, from, size * sizeof *into);
        self->facts[field].least = MIN(facts.least, range.least);
        self->facts[field].most = MAX(facts.most, range.most);
        return PGW_OK;
    }
    for (size_t i = 0; i < size; i++) {
        float value = from[i] + 0.0F; /* -0 becomes 0 */

        if ((!isfinite(value) || value < floor) && field_texts[field].fault)
            return PGW_BAD_ROW(batch, first + i / facts.width, PGW_NONE, field_texts[field].fault,
                               error);
        facts.least = value < facts.least ? value : facts.least;
        facts.most = value > facts.most ? value : facts.most;
        into[i] = value;
    }
    self->facts[field] = facts;
    return PGW_OK;
}

static pgw_status add_groups(pgw_cutter *self, const uint64_t *qids, uint32_t count,
                             pgw_error *error)
{
    uint64_t *groups = &self->facts[pgw_field_of(PGW_PART_QID)].groups;

    for (uint32_t i = 0; i < count; i++) {
        bool goes_on = *groups > 0 && qids[i] == self->last_qid;

        if (goes_on && self->group_count > 0)
            continue;
        PGW_TRY(pgw_grow(self->engine, &self->group_ids, self->group_count + 1, sizeof(uint64_t),
                         what, error));
        PGW_TRY(pgw_grow(self->engine, &self->group_offsets, self->group_count + 2,
                         sizeof(uint32_t), what, error));
        self->first_qid = *groups > 0 ? self->first_qid : qids[i];
        self->group_is_split |= goes_on;
        self->qids_fall |= *groups > 0 && qids[i] < self->last_qid;
        self->group_offsets[self->group_count] = self->rows + i;
        self->group_ids[self->group_count++] = self->last_qid = qids[i];
        ++*groups;
    }
    self->group_offsets[self->group_count] = self->rows + count;
    return PGW_OK;
}

static pgw_status check_codes(pgw_cutter *self, const pgw_plain_batch *batch, uint64_t first,
                              uint32_t count, pgw_dictionary *dictionary, pgw_error *error)
{
    pgw_sparse staged = pgw_cutter_values(self);
    bool is_label = dictionary->feature == PGW_LABEL;
    uint32_t limit = pgw_code_limit(dictionary);

    if (is_label && batch->targets > 1)
        return PGW_BAD_ROW(batch, first, PGW_NONE, "classes are for one target, not several",
                           error);
    for (uint32_t done = 0; done < count && (!is_label || batch->labels); done++) {
        const float *code = is_label
                                ? &batch->labels[first + done]
                                : pgw_sparse_find(&staged, self->rows + done, dictionary->feature);

        if (!code || isnan(*code))
            continue;
        if (!pgw_is_code(*code, limit))
            return PGW_BAD_ROW(batch, first + done, is_label ? PGW_NONE : dictionary->feature,
                               is_label ? "the label is not a class's code" : PGW_NOT_A_CATEGORY,
                               error);
        if (self->counts_categories)
            dictionary->count = MAX(dictionary->count, (uint32_t)*code + 1);
    }
    return PGW_OK;
}

pgw_status pgw_cutter_add_fields(pgw_cutter *self, const pgw_plain_batch *batch, uint64_t first,
                                 uint32_t count, pgw_error *error)
{
    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        if (self->facts[field].width)
            PGW_TRY(add_floats(self, batch, field, first, count, error));
    if (batch->qids)
        PGW_TRY(add_groups(self, batch->qids + first, count, error));
    for (uint32_t i = 0; self->schema && i < self->schema->dictionary_count; i++)
        if (!batch->on_device || self->schema->dictionaries[i].feature == PGW_LABEL)
            PGW_TRY(check_codes(self, batch, first, count, &self->schema->dictionaries[i], error));
    self->rows += count;
    return PGW_OK;
}
