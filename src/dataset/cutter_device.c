/*
 * The cutter's work on values that are on the device. It first plans where the pages of a run of
 * rows will end, so that one kernel checks, counts and hashes the pieces of many pages. A dense
 * page that lies whole in a batch is handed on where it is.
 */
#include "dataset/cutter.h"

#include "input/arrays/device_arrays.h"

/* Rows of a batch in the form of the page being filled: dense, or packed as CSR. */
typedef struct slice {
    const pgw_plain_batch *batch;
    uint64_t first; /* in the batch */
    uint32_t rows;
    pgw_sparse values;
} slice;

/* The rows of a slice that go to one page. */
typedef struct share {
    uint32_t first;
    uint32_t rows;
    uint32_t width; /* of the page, with them */
    bool ends_page;
} share;

typedef struct plan {
    uint32_t count;
    share shares[PGW_PIECES_MAX];
    pgw_piece pieces[PGW_PIECES_MAX];
} plan;

/* Moves `ahead`, a copy of the cutter, past the rows from `first` on that its page takes. */
static pgw_status plan_share(pgw_cutter *ahead, const slice *rows, uint32_t first, share *taken,
                             pgw_piece *piece, pgw_error *error)
{
    const uint32_t *offsets = ahead->stage->row_offsets;
    const uint64_t *qids = rows->batch->qids;
    uint64_t features = rows->values.width;
    uint64_t position = ahead->csr ? ahead->present : ahead->rows * features;
    uint32_t full = pgw_cutter_full_rows(ahead);
    uint32_t row = first;
    uint64_t hash = 0;

    for (uint64_t count; row < rows->rows; row += (uint32_t)count) {
        count = ahead->csr ? 1 : rows->rows - row;
        PGW_TRY(pgw_cutter_find_room(ahead, rows->batch, rows->first + row, full, &count, error));
        if (count == 0)
            break;
        if (ahead->csr) {
            ahead->present += offsets[row + 1] - offsets[row];
            hash += pgw_hash_term((uint32_t)ahead->present, PGW_ROW_POSITIONS + ahead->rows);
        }
        ahead->width =
            ahead->csr ? MAX(ahead->width, ahead->stage->row_widths[row]) : rows->values.width;
        ahead->rows += (uint32_t)count;
        ahead->last_qid = qids ? qids[rows->first + row + count - 1] : 0;
    }

    uint64_t values = ahead->csr ? offsets[row] - offsets[first] : (row - first) * features;

    if (position + values > PGW_PAGE_BYTES_MAX / sizeof(float))
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    *taken = (share){first, row - first, ahead->width,
                     row < rows->rows || (!qids && pgw_cutter_is_full(ahead, full))};
    *piece = (pgw_piece){ahead->csr ? offsets[first] : first * features, (uint32_t)values,
                         (uint32_t)position, hash, .finite = (uint32_t)values};
    return PGW_OK;
}

/* The first page is surveyed alone, as its entries may have to stand for the table's. */
static pgw_status make_plan(const pgw_cutter *self, const slice *rows, uint32_t *first, plan *made,
                            pgw_error *error)
{
    uint32_t count_max = self->pages == 0 ? 1 : PGW_PIECES_MAX;
    pgw_cutter ahead = *self;

    for (made->count = 0; *first < rows->rows && made->count < count_max; made->count++) {
        share *taken = &made->shares[made->count];

        PGW_TRY(plan_share(&ahead, rows, *first, taken, &made->pieces[made->count], error));
        *first += taken->rows;
        ahead.rows = ahead.width = 0;
        ahead.present = 0;
    }
    return PGW_OK;
}

static pgw_status refuse_infinite(const slice *rows, uint64_t row, uint32_t feature,
                                  pgw_error *error)
{
    return PGW_BAD_ROW(rows->batch, rows->first + row, feature,
                       rows->batch->was_double ? PGW_TOO_LARGE : "the value is infinite", error);
}

static pgw_sparse staged_values(const pgw_cutter *self)
{
    const pgw_stage *stage = self->stage;

    return (pgw_sparse){self->width, self->csr ? stage->offsets.words : NULL,
                        self->csr ? stage->indices.words : NULL,
                        (const float *)stage->values.words};
}

static pgw_status add_share(pgw_cutter *self, const slice *rows, const share *taken,
                            const pgw_piece *piece, pgw_error *error)
{
    uint32_t features = rows->values.width;

    if (piece->finite < piece->count)
        return refuse_infinite(rows, taken->first + piece->finite / features,
                               piece->finite % features, error);
    self->width = taken->width;
    self->present += piece->count - piece->missing;
    self->hash += piece->hash;
    self->borrowed = !self->csr && self->rows == 0 && taken->ends_page;
    if (self->borrowed) {
        self->on_device = (pgw_sparse){features, .values = rows->values.values + piece->first};
    } else {
        PGW_TRY(pgw_stage_append(self->stage, rows->values, piece, taken->first, taken->rows,
                                 self->rows, error));
        self->on_device = staged_values(self);
    }
    if (taken->rows)
        PGW_TRY(pgw_cutter_add_fields(self, rows->batch, rows->first + taken->first, taken->rows,
                                      error));
    return taken->ends_page ? pgw_cutter_end_page(self, error) : PGW_OK;
}

static pgw_status judge_codes(pgw_cutter *self, const slice *rows, pgw_code_check *checks,
                              uint32_t count, pgw_error *error)
{
    pgw_dictionary *dictionaries = self->schema->dictionaries;

    for (uint32_t i = 0; i < count; i++)
        checks[i] = (pgw_code_check){dictionaries[i].feature, pgw_code_limit(&dictionaries[i]),
                                     dictionaries[i].count, rows->rows};
    PGW_TRY(pgw_stage_check_codes(self->stage, rows->values, rows->rows, checks, count, error));
    for (uint32_t i = 0; i < count; i++) {
        if (checks[i].valid < rows->rows)
            return PGW_BAD_ROW(rows->batch, rows->first + checks[i].valid, checks[i].feature,
                               PGW_NOT_A_CATEGORY, error);
        if (self->counts_categories)
            dictionaries[i].count = checks[i].count;
    }
    return PGW_OK;
}

static pgw_status check_codes(pgw_cutter *self, const slice *rows, pgw_error *error)
{
    uint32_t count = self->schema->dictionary_count;
    pgw_code_check *checks;

    count -= pgw_schema_dictionary(self->schema, PGW_LABEL) != NULL;
    if (count == 0)
        return PGW_OK;
    PGW_TRY(pgw_alloc(self->engine, &checks, count, sizeof *checks, "checking categories", error));

    pgw_status status = judge_codes(self, rows, checks, count, error);

    pgw_free(checks);
    return status;
}

static pgw_status pack(pgw_cutter *self, slice *rows, pgw_error *error)
{
    const pgw_plain_batch *batch = rows->batch;
    pgw_loose_rows loose = {rows->rows, batch->features, batch->values, NULL, batch->indices};
    unsigned long long fault;

    if (batch->offsets)
        loose.offsets = batch->offsets + rows->first;
    else
        loose.values += rows->first * batch->features;
    PGW_TRY(pgw_stage_pack(self->stage, loose, &rows->values, &fault, error));

    uint32_t feature = (uint32_t)fault & ~PGW_FAULT_REPEATED;

    if (fault == PGW_NO_FAULT)
        return PGW_OK;
    if (fault & PGW_FAULT_REPEATED)
        return PGW_BAD_ROW(batch, rows->first + (fault >> 32), feature, PGW_REPEATED, error);
    return refuse_infinite(rows, fault >> 32, feature, error);
}

static pgw_status add_slice(pgw_cutter *self, slice rows, pgw_error *error)
{
    plan next;

    if (self->csr)
        PGW_TRY(pack(self, &rows, error));
    PGW_TRY(check_codes(self, &rows, error));
    for (uint32_t first = 0; first < rows.rows;) {
        PGW_TRY(make_plan(self, &rows, &first, &next, error));
        PGW_TRY(pgw_stage_survey(self->stage, rows.values, next.pieces, next.count,
                                 self->counts_entries, error));
        for (uint32_t i = 0; i < next.count; i++)
            PGW_TRY(add_share(self, &rows, &next.shares[i], &next.pieces[i], error));
    }
    return PGW_OK;
}

static pgw_status turn_to_csr(pgw_cutter *self, pgw_error *error)
{
    pgw_loose_rows dense = {self->rows, self->width, .values = self->on_device.values};
    pgw_piece whole = {.count = (uint32_t)self->present};
    unsigned long long fault;
    pgw_sparse packed;

    self->csr = true;
    if (self->rows == 0)
        return PGW_OK;
    PGW_TRY(pgw_stage_pack(self->stage, dense, &packed, &fault, error));
    return pgw_stage_append(self->stage, packed, &whole, 0, self->rows, 0, error);
}

pgw_status pgw_cutter_add_device(pgw_cutter *self, const pgw_plain_batch *batch, pgw_error *error)
{
    uint64_t step = batch->rows;

    if (!self->stage)
        PGW_TRY(pgw_stage_open(self->engine, &self->stage, error));
    if (batch->offsets && !self->csr)
        PGW_TRY(turn_to_csr(self, error));
    self->stage->full_words = (uint64_t)pgw_cutter_full_rows(self) * batch->features;
    /* Dense rows may be the caller's own, and so more than can be packed at once. */
    if (self->csr && !batch->offsets)
        step = MAX(1, pgw_device_chunk_bytes(self->engine) / sizeof(float) / batch->features);
    for (uint64_t first = 0; first < batch->rows; first += step)
        PGW_TRY(add_slice(self,
                          (slice){batch, first, (uint32_t)MIN(step, batch->rows - first),
                                  .values = {batch->features, .values = batch->values}},
                          error));
    return self->end_loan ? self->end_loan(self->context, error) : PGW_OK;
}

pgw_status pgw_cutter_encode_on_device(const pgw_cutter *page, uint8_t **block, void *head,
                                       pgw_error *error)
{
    uint64_t bytes = pgw_cutter_page_bytes(page);

    if (bytes > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    PGW_TRY(pgw_device_reserve(page->engine, block, round_up(bytes, PGW_BLOCK_ALIGN), 1,
                               "a page of the source", error));
    return pgw_stage_encode(page->stage, page->on_device, page->rows, (uint32_t)page->present,
                            *block, head, error);
}
