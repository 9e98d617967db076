/*
 * What each feature takes in the binned pages. The index has the size of every block, so only the
 * division of a block among its features needs its bytes, and a few pages show that well enough.
 * Each feature gets a weight in proportion to its bytes, and then its share of its block.
 */
#include "dataset/table/dataset.h"
#include "pager/tier.h"
#include "pages/ellpack.h"

#define SAMPLE_BYTES (32 * MIB)
#define SAMPLE_PAGES_MAX 256
#define RUN_BYTES (128 * KIB) /* of blocks that are read together: little enough for any budget */
#define ENTRIES_SEEN_MIN 64   /* with fewer in the sample, a feature is judged by its count */

static const char stage[] = "measuring features";

typedef struct survey {
    const pgw_dataset *dataset;
    const pgw_binning *binning;
    pgw_store *store;
    uint64_t *bytes; /* by feature: what was measured, then weights, then the result */
    uint64_t pages;  /* that are read */
    uint64_t rows;   /* in those */
    uint8_t **blocks;
    bool *wanted;
} survey;

static void measure_stripe(const survey *self, const pgw_stripe *stripe)
{
    const pgw_coded *coded = pgw_stripe_coded(stripe);

    for (uint32_t i = 0; i < stripe->coded_count; i++)
        self->bytes[coded[i].feature] +=
            sizeof *coded + round_up(round_up(stripe->rows, 64) / 8 * coded[i].bits, 64);
    for (uint32_t i = 0; i < stripe->list_count; i++) {
        pgw_column column;
        uint32_t feature = pgw_stripe_list(stripe, i, &column);

        self->bytes[feature] +=
            sizeof(pgw_list) + (uint64_t)column.entry_count * column.entry_bytes;
    }
}

static void measure_ellpack(const survey *self, const uint8_t *block)
{
    pgw_ellpack stripe = pgw_ellpack_view(block);
    uint64_t rows = ((const pgw_ellpack_header *)block)->rows;

    for (uint32_t i = 0; stripe.columns && i < stripe.row_stride; i++)
        self->bytes[stripe.columns[i].feature] +=
            sizeof *stripe.columns + rows * stripe.columns[i].bits / 8;
}

static pgw_status measure_run(const survey *self, uint64_t page, uint32_t begin, uint32_t end,
                              pgw_error *error)
{
    pgw_pin pin = {self->store, page, self->blocks};

    memset(self->wanted, false, self->store->blocks_per_page);
    memset(self->wanted + begin, true, end - begin);
    PGW_TRY(pgw_pin_acquire(&pin, self->wanted, error));

    pgw_status status = pgw_pin_settle(&pin, error);

    for (uint32_t i = begin; i < end && status == PGW_OK; i++) {
        if (self->store->kind == PGW_KIND_GHIST)
            measure_stripe(self, (const pgw_stripe *)pin.blocks[i]);
        else
            measure_ellpack(self, pin.blocks[i]);
    }
    pgw_pin_release(&pin, PGW_RELEASE_READ);
    return status;
}

static pgw_status measure_page(const survey *self, uint64_t page, pgw_error *error)
{
    const pgw_block *blocks = &self->store->blocks[page * self->store->blocks_per_page];
    /* Every value in Ellpack's last block takes the same, so there is nothing to learn from it. */
    uint32_t count = self->store->blocks_per_page - (self->store->kind == PGW_KIND_ELLPACK);

    PGW_TRY(pgw_store_recall(self->store, page, false, error));
    for (uint32_t begin = 0, end; begin < count; begin = end) {
        uint64_t bytes = blocks[begin].size;

        for (end = begin + 1; end < count && bytes + blocks[end].size <= RUN_BYTES; end++)
            bytes += blocks[end].size;
        PGW_TRY(measure_run(self, page, begin, end, error));
    }
    return PGW_OK;
}

static pgw_status measure_sample(survey *self, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(self->dataset);
    const pgw_store *store = self->store;
    uint64_t affordable = SAMPLE_BYTES / MAX(1, store->decoded_bytes / store->pages);

    self->pages = MIN(store->pages, MIN(MAX(affordable, 1), SAMPLE_PAGES_MAX));
    PGW_TRY(pgw_alloc(engine, &self->blocks, store->blocks_per_page, sizeof *self->blocks, stage,
                      error));
    PGW_TRY(pgw_alloc(engine, &self->wanted, store->blocks_per_page, sizeof(bool), stage, error));
    for (uint64_t i = 0; i < self->pages; i++) {
        uint64_t page = (2 * i + 1) * store->pages / (2 * self->pages);

        PGW_TRY(pgw_progress(engine, stage, i, self->pages, error));
        PGW_TRY(measure_page(self, page, error));
        self->rows += pgw_page_rows(pgw_dataset_table(self->dataset), page);
    }
    return PGW_OK;
}

/* Of a feature in all GHist pages, if its values are spread evenly through them. */
static uint64_t expected_bytes(const survey *self, uint32_t feature)
{
    const pgw_table *table = pgw_dataset_table(self->dataset);
    uint64_t entries = table->entries[feature];
    uint32_t bin_bits = bit_length(pgw_bins_of(&self->binning->cuts, feature) - 1);
    uint64_t entry_bytes =
        divide_up(bit_length(pgw_dataset_info(self->dataset)->page_rows_max - 1) + bin_bits, 8);

    return MIN(entries * entry_bytes, table->base_rows[table->pages] * MAX(bin_bits, 1) / 8) +
           MIN(entries, table->pages) * sizeof(pgw_list);
}

/* Scales what a sample showed to the whole, but for the features of which it saw too little. */
static void extrapolate(const survey *self)
{
    const pgw_table *table = pgw_dataset_table(self->dataset);
    double scale = (double)table->base_rows[table->pages] / (double)self->rows;

    for (uint32_t feature = 0; feature < table->features; feature++) {
        bool seen =
            self->bytes[feature] > 0 && (double)table->entries[feature] >= ENTRIES_SEEN_MIN * scale;

        self->bytes[feature] =
            seen ? (uint64_t)((double)self->bytes[feature] * scale) : expected_bytes(self, feature);
    }
}

/* The features of a block: those from `begin` to `end` that are `listed`, or else that are not. */
typedef struct members {
    uint32_t begin;
    uint32_t end;
    bool listed;
} members;

static members members_of(const survey *self, uint32_t block)
{
    const pgw_binning *binning = self->binning;
    uint32_t first = block * PGW_ELLPACK_COLUMNS;

    if (self->store->kind == PGW_KIND_GHIST)
        return (members){binning->stripe_starts[block], binning->stripe_starts[block + 1], false};
    if (block == pgw_ellpack_last(binning))
        return (members){0, binning->cuts.features, true};
    return (members){
        binning->dense_features[first],
        binning->dense_features[MIN(first + PGW_ELLPACK_COLUMNS, binning->dense_count) - 1] + 1,
        false};
}

static bool is_listed(const survey *self, uint32_t feature)
{
    return self->store->kind == PGW_KIND_ELLPACK && !pgw_is_dense(self->binning, feature);
}

static void divide_block(const survey *self, uint32_t block)
{
    const pgw_store *store = self->store;
    members in = members_of(self, block);
    const uint64_t *weights = in.listed ? pgw_dataset_table(self->dataset)->entries : self->bytes;
    uint64_t stored = 0;
    uint64_t weight = 0;
    uint64_t passed = 0;
    uint64_t given = 0;

    for (uint64_t page = 0; page < store->pages; page++)
        stored += store->blocks[page * store->blocks_per_page + block].stored_size;
    for (uint32_t feature = in.begin; feature < in.end; feature++)
        weight += is_listed(self, feature) == in.listed ? weights[feature] : 0;
    /* The running total is what is rounded, so that a million small shares still add up. */
    for (uint32_t feature = in.begin; feature < in.end && weight > 0; feature++) {
        if (is_listed(self, feature) != in.listed)
            continue;
        passed += weights[feature];
        self->bytes[feature] =
            (uint64_t)((double)passed / (double)weight * (double)stored + 0.5) - given;
        given += self->bytes[feature];
    }
}

pgw_status pgw_dataset_feature_bytes(pgw_dataset *dataset, pgw_kind kind, uint64_t *bytes,
                                     bool *sampled, pgw_error *error)
{
    survey self = {.dataset = dataset, .binning = pgw_binning_of(dataset), .bytes = bytes};

    *sampled = false;
    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    if (kind != PGW_KIND_GHIST && kind != PGW_KIND_ELLPACK)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "only GHist and Ellpack pages are measured");
    self.store = pgw_dataset_store(dataset, (pgw_part)kind);
    if (!self.store)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the dataset has no pages of that kind to measure");
    memset(bytes, 0, pgw_dataset_table(dataset)->features * sizeof *bytes);

    pgw_status status = measure_sample(&self, error);

    *sampled = self.pages < self.store->pages;
    if (status == PGW_OK && *sampled && kind == PGW_KIND_GHIST)
        extrapolate(&self);
    for (uint32_t block = 0; block < self.store->blocks_per_page && status == PGW_OK; block++)
        divide_block(&self, block);
    pgw_free(self.blocks);
    pgw_free(self.wanted);
    pgw_store_release(self.store);
    return status;
}
