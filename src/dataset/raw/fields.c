#include "dataset/raw/fields.h"

#include "dataset/raw/refusals.h"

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

pgw_status pgw_page_fields_check(pgw_page_fields *self, const pgw_plain_batch *batch,
                                 pgw_error *error)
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

static pgw_status add_floats(pgw_page_fields *self, uint32_t rows, const pgw_plain_batch *batch,
                             uint32_t field, uint64_t first, uint32_t count, pgw_error *error)
{
    pgw_set_facts facts = self->facts[field];
    const float *from = floats_of(batch, field) + first * facts.width;
    float floor = field == pgw_field_of(PGW_PART_WEIGHT) ? 0 : -FLT_MAX;
    size_t size = (size_t)count * facts.width;

    PGW_TRY(pgw_grow(self->engine, &self->floats[field], rows + count, facts.width * sizeof(float),
                     what, error));

    float *into = self->floats[field] + (size_t)rows * facts.width;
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

static pgw_status add_groups(pgw_page_fields *self, uint32_t rows, const uint64_t *qids,
                             uint32_t count, pgw_error *error)
{
    uint64_t *groups = &self->facts[pgw_field_of(PGW_PART_QID)].groups;

    for (uint32_t i = 0; i < count; i++) {
        bool goes_on = *groups > 0 && qids[i] == self->qids.last;

        if (goes_on && self->group_count > 0)
            continue;
        PGW_TRY(pgw_grow(self->engine, &self->group_ids, self->group_count + 1, sizeof(uint64_t),
                         what, error));
        PGW_TRY(pgw_grow(self->engine, &self->group_offsets, self->group_count + 2,
                         sizeof(uint32_t), what, error));
        self->qids.first = *groups > 0 ? self->qids.first : qids[i];
        self->group_is_split |= goes_on;
        self->qids.fall |= *groups > 0 && qids[i] < self->qids.last;
        self->group_offsets[self->group_count] = rows + i;
        self->group_ids[self->group_count++] = self->qids.last = qids[i];
        ++*groups;
    }
    self->group_offsets[self->group_count] = rows + count;
    return PGW_OK;
}

pgw_status pgw_page_fields_add(pgw_page_fields *self, uint32_t rows, const pgw_plain_batch *batch,
                               uint64_t first, uint32_t count, pgw_error *error)
{
    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        if (self->facts[field].width)
            PGW_TRY(add_floats(self, rows, batch, field, first, count, error));
    return batch->qids ? add_groups(self, rows, batch->qids + first, count, error) : PGW_OK;
}

void pgw_page_fields_clear(pgw_page_fields *self)
{
    pgw_free(pgw_steal(&self->group_offsets));
    pgw_free(pgw_steal(&self->group_ids));
    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        pgw_free(pgw_steal(&self->floats[field]));
}
