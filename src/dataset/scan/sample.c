/*
 * The writer of samples. For each window its threads first have the pages' rows chosen. Then each
 * makes one page of the sample from a run of them, and those pages are appended in order, until the
 * window is used up.
 */
#include "base/threads.h"
#include "dataset/scan/row_state.h"
#include "dataset/table/dataset.h"
#include "pages/pick.h"

#include <float.h>
#include <inttypes.h>
#include <pagewood/sample.h>

#define ROW_NUMBERS PGW_PAGED_PARTS /* a place among the stores, after the parts' */
#define STORES (ROW_NUMBERS + 1)

static const char what[] = "a sample of the rows";

PGW_DEFINE_AUTO(pgw_sample_writer_close)

/* One thread's memory, and the page that it is making. */
typedef struct copier {
    _Alignas(64) pgw_picker picker;
    float *weights; /* by row of the page whose rows are being chosen */
    uint32_t *chosen;
    float weight_max;

    uint64_t index;
    uint32_t first; /* these two count pages of the window */
    uint32_t end;
    uint32_t rows;
    uint32_t groups;
    pgw_frame *drafts[STORES];
} copier;

struct pgw_sample_writer {
    pgw_sample_options options;
    pgw_dataset *source;
    const pgw_info *info; /* the source's */
    pgw_dataset *sample;
    pgw_table *table; /* the sample's, as are the sets and stores from the first window on */
    pgw_page_set *sets[PGW_PAGED_PARTS];
    pgw_store *stores[STORES];
    pgw_state *states[PGW_STATES_MAX];
    pgw_kind kind;

    uint32_t page_count; /* of the window */
    pgw_picked parts[PGW_WINDOW_PAGES_MAX];
    float *weights[PGW_WINDOW_PAGES_MAX]; /* of their rows, if the sample is weighted */
    copier copiers[];
};

static pgw_engine *engine_of(const pgw_sample_writer *self)
{
    return self->info->engine;
}

static bool is_weighted(const pgw_sample_writer *self)
{
    return self->options.select && !self->options.own_weights;
}

static pgw_status create_sample(pgw_sample_writer *self, pgw_error *error)
{
    pgw_engine *engine = engine_of(self);
    const pgw_table *source = pgw_dataset_table(self->source);

    PGW_TRY(pgw_table_create(engine, &self->table, error));

    pgw_table *table = self->table;

    PGW_TRY(pgw_dataset_create(table, &self->sample, error));
    pgw_dataset_put_schema(self->sample, self->info->schema);
    pgw_dataset_put_bins(self->sample, pgw_dataset_bins(self->source));
    table->source = pgw_table_retain(source->source ? source->source : source);
    table->directory.in_memory = source->directory.in_memory;
    table->favored = self->options.favored;
    table->features = source->features;
    PGW_TRY(pgw_alloc(engine, &table->entries, table->features, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_alloc(engine, &table->base_rows, 1, sizeof(uint64_t), what, error));
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (self->options.state_arrays[i])
            PGW_TRY(pgw_state_create(self->sample,
                                     self->options.state_arrays[i] * (uint32_t)sizeof(float),
                                     &self->states[i], error));
    return PGW_OK;
}

pgw_status pgw_sample_writer_open_sized(pgw_dataset *dataset, const pgw_sample_options *options,
                                        size_t size, pgw_sample_writer **writer, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    PGW_AUTO(pgw_sample_writer_close) pgw_sample_writer *self = NULL;
    pgw_sample_options given;

    *writer = NULL;
    PGW_TRY(pgw_refuse_inherited(engine, error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(pgw_require_cuts(dataset, error));
    if (given.threads == 0 || given.threads > engine->options.threads)
        given.threads = engine->options.threads;
    PGW_TRY(
        pgw_alloc(engine, &self, 1, sizeof *self + given.threads * sizeof(copier), what, error));
    self->options = given;
    self->source = pgw_dataset_retain(dataset);
    self->info = pgw_dataset_info(dataset);
    PGW_TRY(create_sample(self, error));
    *writer = pgw_steal(&self);
    return PGW_OK;
}

static const float *field_of(const pgw_page *page, pgw_part part)
{
    const float *fields[PGW_FLOAT_FIELDS] = {page->labels, page->weights, page->base_margins,
                                             page->lower_bounds, page->upper_bounds};

    return fields[pgw_field_of(part)];
}

/* Whether the copy of a page has that part. */
static bool has_part(const pgw_sample_writer *self, const pgw_page *page, pgw_part part)
{
    if (part < PGW_PART_LABEL)
        return part == (pgw_part)page->kind;
    if (part == PGW_PART_QID)
        return page->groups.count > 0;
    return field_of(page, part) || (part == PGW_PART_WEIGHT && is_weighted(self));
}

static pgw_status open_stores(pgw_sample_writer *self, const pgw_page *page, pgw_error *error)
{
    pgw_table *table = self->table;

    self->kind = page->kind;
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
        const pgw_page_set *like =
            part < PGW_PART_LABEL ? NULL : pgw_dataset_set(self->source, part);
        pgw_page_set **set = &self->sets[part];

        if (!has_part(self, page, part))
            continue;
        PGW_TRY(pgw_set_open(table, pgw_binning_of(self->sample), part, &table->source->directory,
                             NULL, PGW_ACCESS_CREATE, set, error));
        pgw_dataset_put(self->sample, part, *set, NULL);
        if (like && part != PGW_PART_QID)
            (*set)->facts = like->facts;
        self->stores[part] = (*set)->store;
    }
    if (is_weighted(self))
        self->sets[PGW_PART_WEIGHT]->facts = (pgw_set_facts){.width = 1, .blocks = 1};
    if (self->options.row_numbers)
        PGW_TRY(pgw_directory_store(&table->source->directory, NULL, PGW_KIND_METADATA,
                                    PGW_ACCESS_CREATE, 1, &table->row_numbers, error));
    self->stores[ROW_NUMBERS] = table->row_numbers;
    for (uint32_t i = 0; i < STORES; i++) {
        if (self->stores[i]) {
            self->stores[i]->writes_late = true;
            self->stores[i]->favored = table->favored && i != ROW_NUMBERS;
        }
    }
    return PGW_OK;
}

static pgw_status check_page(pgw_sample_writer *self, const pgw_page *page, pgw_error *error)
{
    if ((page->kind != PGW_KIND_GHIST && page->kind != PGW_KIND_ELLPACK) || page->device_blocks ||
        pgw_view_of(page)->binning != pgw_binning_of(self->source) ||
        page->rows > self->info->page_rows_max)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "that is not a GHist or Ellpack page of this dataset, on the host");
    if (!self->stores[self->kind])
        PGW_TRY(open_stores(self, page, error));
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        if (has_part(self, page, part) != (self->stores[part] != NULL))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "a sample's pages must all be of one kind, with the same metadata");
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (self->states[i] && !page->states[i])
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the page has no row state %u to copy", i);
    return PGW_OK;
}

static pgw_status keep_weights(pgw_sample_writer *self, copier *own, uint32_t number,
                               pgw_error *error)
{
    const pgw_picked *part = &self->parts[number];

    PGW_TRY(
        pgw_grow(engine_of(self), &self->weights[number], part->count, sizeof(float), what, error));
    for (uint32_t i = 0; i < part->count; i++) {
        float weight = self->weights[number][i] = own->weights[part->rows[i]];

        if (!(weight > 0 && weight <= FLT_MAX))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "row %" PRIu64 " has the weight %g in the sample, but a weight must be "
                            "finite and not negative",
                            part->page->base_row + part->rows[i], weight);
        own->weight_max = MAX(own->weight_max, weight);
    }
    return PGW_OK;
}

static pgw_status choose_rows(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    pgw_sample_writer *self = context;
    copier *own = &self->copiers[thread];
    pgw_picked *part = &self->parts[number];
    const uint8_t *selected = part->page->selected;
    size_t rows = part->page->rows;

    PGW_TRY(pgw_grow(engine_of(self), &own->weights, rows, sizeof(float), what, error));
    PGW_TRY(pgw_grow(engine_of(self), &own->chosen, rows + 16, sizeof(uint32_t), what, error));
    if (self->options.select)
        self->options.select(self->options.context, number, thread, own->weights);

    const float *restrict weights = own->weights;
    uint32_t *chosen = own->chosen;
    bool all = !self->options.select;

    for (size_t row = 0; row < rows; row++)
        chosen[row] = all | (weights[row] != 0) ? 0 : PGW_NONE;
    for (size_t row = 0; selected && row < rows; row++)
        chosen[row] |= selected[row] ? 0 : PGW_NONE;
    part->count =
        pgw_binning_of(self->source)->kernels.training->compact(chosen, (uint32_t)rows, chosen);
    if (part->count == 0)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine_of(self), &part->rows, part->count, sizeof(uint32_t), what, error));
    memcpy(part->rows, chosen, part->count * sizeof(uint32_t));
    return is_weighted(self) ? keep_weights(self, own, number, error) : PGW_OK;
}

/* Returns the end of what it wrote. */
static float *pick_floats(const pgw_picked *part, const float *from, size_t width, float *into)
{
    for (size_t i = 0; width == 1 && i < part->count; i++)
        into[i] = from[part->rows[i]];
    for (size_t i = 0; width > 1 && i < part->count; i++)
        memcpy(into + i * width, from + part->rows[i] * width, width * sizeof *into);
    return into + part->count * width;
}

static void fill_field(const pgw_sample_writer *self, const copier *own, pgw_part field,
                       float *into)
{
    for (uint32_t i = own->first; i < own->end; i++) {
        const pgw_picked *part = &self->parts[i];

        if (field == PGW_PART_WEIGHT && is_weighted(self) && part->count > 0)
            into = mempcpy(into, self->weights[i], part->count * sizeof *into);
        else if (part->count > 0)
            into = pick_floats(part, field_of(part->page, field), self->sets[field]->facts.width,
                               into);
    }
}

static void fill_row_numbers(const pgw_sample_writer *self, const copier *own, uint64_t *into)
{
    for (const pgw_picked *part = &self->parts[own->first]; part < &self->parts[own->end]; part++)
        for (uint32_t i = 0; i < part->count; i++)
            *into++ = part->page->base_row + part->rows[i];
}

/* Counts the groups that have chosen rows, and unless `ids` is NULL, lists them. */
static uint32_t list_groups(const pgw_sample_writer *self, const copier *own, uint64_t *ids,
                            uint32_t *offsets)
{
    uint32_t count = 0;
    uint32_t place = 0;

    for (const pgw_picked *part = &self->parts[own->first]; part < &self->parts[own->end]; part++) {
        const pgw_groups *groups = &part->page->groups;

        for (uint32_t i = 0, next = 0; i < part->count; i++, place++) {
            if (part->rows[i] < groups->offsets[next])
                continue;
            while (part->rows[i] >= groups->offsets[next])
                next++;
            if (ids) {
                ids[count] = groups->ids[next - 1];
                offsets[count] = place;
            }
            count++;
        }
    }
    if (ids)
        offsets[count] = place;
    return count;
}

static pgw_status draft_metadata(const pgw_sample_writer *self, copier *own, uint32_t store,
                                 pgw_error *error)
{
    uint64_t size = store == ROW_NUMBERS ? own->rows * sizeof(uint64_t)
                    : store == PGW_PART_QID
                        ? pgw_groups_bytes(own->groups)
                        : own->rows * sizeof(float) * self->sets[store]->facts.width;
    uint8_t *bytes;

    PGW_TRY(pgw_draft_create(self->stores[store], size, &own->drafts[store], &bytes, error));
    if (store == ROW_NUMBERS) {
        fill_row_numbers(self, own, (uint64_t *)bytes);
    } else if (store == PGW_PART_QID) {
        *(uint64_t *)bytes = own->groups;

        pgw_groups groups = pgw_groups_view_at(bytes, bytes);

        list_groups(self, own, (uint64_t *)groups.ids, (uint32_t *)groups.offsets);
    } else {
        fill_field(self, own, store, (float *)bytes);
    }
    pgw_draft_seal(own->drafts[store], &(uint32_t){(uint32_t)size});
    return PGW_OK;
}

static pgw_status draft_bins(pgw_sample_writer *self, copier *own, pgw_error *error)
{
    const pgw_output *page = &own->picker.encoder.page;
    pgw_picked *parts = &self->parts[own->first];
    uint8_t *bytes;

    PGW_TRY(self->kind == PGW_KIND_ELLPACK
                ? pgw_pick_ellpack(&own->picker, engine_of(self), parts, error)
                : pgw_pick_ghist(&own->picker, engine_of(self), parts, own->end - own->first,
                                 own->rows, self->options.features, error));
    PGW_TRY(pgw_draft_create(self->stores[self->kind], page->size, &own->drafts[self->kind], &bytes,
                             error));
    memcpy(bytes, page->bytes, page->size);
    pgw_draft_seal(own->drafts[self->kind], page->sizes);
    return PGW_OK;
}

static pgw_status copy_state(const pgw_sample_writer *self, const copier *own, uint32_t state,
                             pgw_error *error)
{
    uint8_t *bytes;
    pgw_pin pin = {self->states[state]->store, own->index, &bytes};

    PGW_TRY(pgw_pin_acquire(&pin, NULL, error));
    for (size_t array = 0; array < self->options.state_arrays[state]; array++) {
        float *into = (float *)bytes + array * round_up(own->rows, 64);

        for (const pgw_picked *part = &self->parts[own->first]; part < &self->parts[own->end];
             part++)
            into = pick_floats(
                part, (float *)part->page->states[state] + array * round_up(part->page->rows, 64),
                1, into);
    }
    pgw_pin_release(&pin, PGW_RELEASE_WRITTEN);
    return PGW_OK;
}

static pgw_status make_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    pgw_sample_writer *self = context;
    copier *own = &self->copiers[number];

    (void)thread;
    own->groups = self->stores[PGW_PART_QID] ? list_groups(self, own, NULL, NULL) : 0;
    PGW_TRY(draft_bins(self, own, error));
    for (uint32_t store = PGW_PART_LABEL; store < STORES; store++)
        if (self->stores[store])
            PGW_TRY(draft_metadata(self, own, store, error));
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (self->states[i])
            PGW_TRY(copy_state(self, own, i, error));
    return PGW_OK;
}

/* Gives a copier the next run of pages, with about `wanted` rows, and enters its page. */
static pgw_status assign_page(pgw_sample_writer *self, copier *own, uint32_t first, uint64_t wanted,
                              pgw_error *error)
{
    pgw_table *table = self->table;

    while (self->parts[first].count == 0)
        first++;
    own->first = first;
    own->rows = self->parts[first].count;
    for (own->end = first + 1;
         own->end < self->page_count && self->kind == PGW_KIND_GHIST && own->rows < wanted &&
         own->rows + self->parts[own->end].count <= self->info->page_rows_max;)
        own->rows += self->parts[own->end++].count;

    PGW_TRY(pgw_grow(engine_of(self), &table->base_rows, table->pages + 2, sizeof(uint64_t), what,
                     error));
    own->index = table->pages++;
    table->base_rows[table->pages] = table->base_rows[own->index] + own->rows;
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        if (!self->states[i])
            continue;
        PGW_TRY(pgw_store_reserve_next(self->states[i]->store, error));
        pgw_store_add_zeros(
            self->states[i]->store,
            (uint32_t)(round_up(own->rows, 64) * sizeof(float) * self->options.state_arrays[i]));
    }
    return PGW_OK;
}

static pgw_status append_page(pgw_sample_writer *self, copier *own, pgw_error *error)
{
    if (own->groups)
        self->sets[PGW_PART_QID]->facts.groups += own->groups;
    for (uint32_t i = 0; i < STORES; i++)
        if (own->drafts[i])
            PGW_TRY(pgw_draft_append(pgw_steal(&own->drafts[i]), error));
    return PGW_OK;
}

pgw_status pgw_sample_writer_add(pgw_sample_writer *self, const pgw_window *window,
                                 pgw_error *error)
{
    pgw_engine *engine = engine_of(self);
    uint32_t threads = self->options.threads;
    uint64_t left = 0;

    PGW_TRY(pgw_refuse_inherited(engine, error));
    if (window->count > PGW_WINDOW_PAGES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the window is longer than an iterator's can be");

    PGW_TRACE_SCOPE(engine, "sample", -1);

    for (uint32_t i = 0; i < window->count; i++)
        PGW_TRY(check_page(self, self->parts[i].page = window->pages[i], error));
    self->page_count = window->count;
    PGW_TRY(pgw_parallel(engine, threads, window->count, choose_rows, self, error));
    for (uint32_t i = 0; i < window->count; i++)
        left += self->parts[i].count;
    for (uint32_t next = 0, busy; left > 0;) {
        uint64_t wanted = MAX(divide_up(left, threads), self->info->page_rows_max / 8);

        for (busy = 0; busy < threads && left > 0; busy++) {
            PGW_TRY(assign_page(self, &self->copiers[busy], next, wanted, error));
            next = self->copiers[busy].end;
            left -= self->copiers[busy].rows;
        }
        PGW_TRY(pgw_parallel(engine, busy, busy, make_page, self, error));
        for (uint32_t i = 0; i < busy; i++)
            PGW_TRY(append_page(self, &self->copiers[i], error));
    }
    return PGW_OK;
}

void pgw_sample_writer_finish(pgw_sample_writer *self, pgw_dataset **sample,
                              pgw_state *states[PGW_STATES_MAX])
{
    const pgw_info *source = self->info;
    pgw_table *table = self->table;
    pgw_page_set *weights = is_weighted(self) ? self->sets[PGW_PART_WEIGHT] : NULL;
    uint64_t rows = table->base_rows[table->pages];

    for (uint32_t i = 0; weights && i < self->options.threads; i++)
        weights->facts.most = MAX(weights->facts.most, self->copiers[i].weight_max);
    for (uint32_t i = 0; rows > 0 && i < table->features; i++)
        table->entries[i] = (uint64_t)((double)source->feature_entries[i] * (double)rows /
                                       (double)source->table_rows);
    pgw_dataset_describe(self->sample);
    engine_of(self)->samples++;
    engine_of(self)->sampled_rows += rows;
    *sample = pgw_dataset_retain(self->sample);
    if (states) {
        memcpy(states, self->states, sizeof self->states);
        memset(self->states, 0, sizeof self->states);
    }
    pgw_sample_writer_close(self);
}

void pgw_sample_writer_close(pgw_sample_writer *self)
{
    if (!self || pgw_is_inherited(engine_of(self)))
        return;
    for (copier *own = self->copiers; own < self->copiers + self->options.threads; own++) {
        for (uint32_t i = 0; i < STORES; i++)
            pgw_draft_discard(own->drafts[i]);
        pgw_picker_clear(&own->picker);
        pgw_free(own->weights);
        pgw_free(own->chosen);
    }
    for (uint32_t i = 0; i < PGW_WINDOW_PAGES_MAX; i++) {
        pgw_free(self->parts[i].rows);
        pgw_free(self->parts[i].ranks);
        pgw_free(self->weights[i]);
    }
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        pgw_state_close(self->states[i]);
    pgw_dataset_close(self->sample);
    pgw_table_release(self->table);
    pgw_dataset_close(self->source);
    pgw_free(self);
}
