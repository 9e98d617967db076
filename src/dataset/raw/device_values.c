#include "dataset/raw/device_values.h"

#include "dataset/raw/refusals.h"

/* Moves `ahead`, a copy of the shape, past the rows from `first` on that its page takes. */
static pgw_status plan_segment(const pgw_staging *staging, pgw_page_shape *ahead,
                               uint64_t *last_qid, const pgw_slice *rows, uint32_t first,
                               pgw_segment *taken, pgw_piece *piece, pgw_error *error)
{
    const uint32_t *offsets = staging->row_offsets;
    const uint64_t *qids = rows->batch->qids;
    uint64_t features = rows->values.width;
    uint64_t position = ahead->csr ? ahead->present : ahead->rows * features;
    uint32_t full = pgw_shape_full_rows(ahead);
    uint32_t row = first;
    uint64_t hash = 0;

    for (uint64_t count; row < rows->rows; row += (uint32_t)count) {
        count = ahead->csr ? 1 : rows->rows - row;
        PGW_TRY(pgw_shape_find_room(ahead, rows->batch, rows->first + row, full, *last_qid, &count,
                                    error));
        if (count == 0)
            break;
        if (ahead->csr) {
            ahead->present += offsets[row + 1] - offsets[row];
            hash += pgw_hash_term((uint32_t)ahead->present, PGW_ROW_POSITIONS + ahead->rows);
        }
        ahead->width =
            ahead->csr ? MAX(ahead->width, staging->row_widths[row]) : rows->values.width;
        ahead->rows += (uint32_t)count;
        *last_qid = qids ? qids[rows->first + row + count - 1] : 0;
    }

    uint64_t values = ahead->csr ? offsets[row] - offsets[first] : (row - first) * features;

    if (position + values > PGW_PAGE_BYTES_MAX / sizeof(float))
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    *taken = (pgw_segment){first, row - first, ahead->width,
                           row < rows->rows || (!qids && pgw_shape_is_full(ahead, full))};
    *piece = (pgw_piece){ahead->csr ? offsets[first] : first * features, (uint32_t)values,
                         (uint32_t)position, hash, .finite = (uint32_t)values};
    return PGW_OK;
}

/* The first page is surveyed alone, as its entries may have to stand for the table's. */
pgw_status pgw_device_values_plan(const pgw_device_values *self, pgw_page_shape ahead,
                                  uint64_t last_qid, const pgw_slice *rows, uint32_t *first,
                                  pgw_page_plan *made, pgw_error *error)
{
    uint32_t count_max = ahead.index == 0 ? 1 : PGW_PIECES_MAX;

    for (made->count = 0; *first < rows->rows && made->count < count_max; made->count++) {
        pgw_segment *taken = &made->segments[made->count];

        PGW_TRY(plan_segment(self->staging, &ahead, &last_qid, rows, *first, taken,
                             &made->pieces[made->count], error));
        *first += taken->rows;
        ahead.rows = ahead.width = 0;
        ahead.present = 0;
    }
    return PGW_OK;
}

static pgw_status refuse_infinite(const pgw_slice *rows, uint64_t row, uint32_t feature,
                                  pgw_error *error)
{
    return PGW_BAD_ROW(rows->batch, rows->first + row, feature,
                       rows->batch->was_double ? PGW_TOO_LARGE : "the value is infinite", error);
}

static pgw_sparse staged_values(const pgw_device_values *self, const pgw_page_shape *shape)
{
    const pgw_staging *staging = self->staging;

    return (pgw_sparse){shape->width, shape->csr ? staging->offsets.words : NULL,
                        shape->csr ? staging->indices.words : NULL,
                        (const float *)staging->values.words};
}

pgw_status pgw_device_values_add(pgw_device_values *self, pgw_page_shape *shape,
                                 const pgw_slice *rows, const pgw_segment *taken,
                                 const pgw_piece *piece, pgw_error *error)
{
    uint32_t features = rows->values.width;

    if (piece->finite < piece->count)
        return refuse_infinite(rows, taken->first + piece->finite / features,
                               piece->finite % features, error);
    shape->width = taken->width;
    shape->present += piece->count - piece->missing;
    self->hash += piece->hash;
    self->borrowed = !shape->csr && shape->rows == 0 && taken->ends_page;
    if (self->borrowed) {
        self->view = (pgw_sparse){features, .values = rows->values.values + piece->first};
    } else {
        PGW_TRY(pgw_staging_append(self->staging, rows->values, piece, taken->first, taken->rows,
                                   shape->rows, error));
        self->view = staged_values(self, shape);
    }
    return PGW_OK;
}

pgw_status pgw_device_values_check_codes(pgw_device_values *self, pgw_schema *schema, bool counts,
                                         const pgw_slice *rows, pgw_error *error)
{
    pgw_dictionary *dictionaries = schema->dictionaries;
    uint32_t count = schema->dictionary_count - (pgw_schema_dictionary(schema, PGW_LABEL) != NULL);
    PGW_AUTO(pgw_free) pgw_code_check *checks = NULL;

    if (count == 0)
        return PGW_OK;
    PGW_TRY(pgw_alloc(self->engine, &checks, count, sizeof *checks, "checking categories", error));
    for (uint32_t i = 0; i < count; i++)
        checks[i] = (pgw_code_check){dictionaries[i].feature, pgw_code_limit(&dictionaries[i]),
                                     dictionaries[i].count, rows->rows};
    PGW_TRY(pgw_staging_check_codes(self->staging, rows->values, rows->rows, checks, count, error));
    for (uint32_t i = 0; i < count; i++) {
        if (checks[i].valid < rows->rows)
            return PGW_BAD_ROW(rows->batch, rows->first + checks[i].valid, checks[i].feature,
                               PGW_NOT_A_CATEGORY, error);
        if (counts)
            dictionaries[i].count = checks[i].count;
    }
    return PGW_OK;
}

pgw_status pgw_device_values_pack(pgw_device_values *self, pgw_slice *rows, pgw_error *error)
{
    const pgw_plain_batch *batch = rows->batch;
    pgw_loose_rows loose = {rows->rows, batch->features, batch->values, NULL, batch->indices};
    unsigned long long fault;

    if (batch->offsets)
        loose.offsets = batch->offsets + rows->first;
    else
        loose.values += rows->first * batch->features;
    PGW_TRY(pgw_staging_pack(self->staging, loose, &rows->values, &fault, error));

    uint32_t feature = (uint32_t)fault & ~PGW_FAULT_REPEATED;

    if (fault == PGW_NO_FAULT)
        return PGW_OK;
    if (fault & PGW_FAULT_REPEATED)
        return PGW_BAD_ROW(batch, rows->first + (fault >> 32), feature, PGW_REPEATED, error);
    return refuse_infinite(rows, fault >> 32, feature, error);
}

static pgw_status turn_to_csr(pgw_device_values *self, pgw_page_shape *shape, pgw_error *error)
{
    pgw_loose_rows dense = {shape->rows, shape->width, .values = self->view.values};
    pgw_piece whole = {.count = (uint32_t)shape->present};
    unsigned long long fault;
    pgw_sparse packed;

    shape->csr = true;
    if (shape->rows == 0)
        return PGW_OK;
    PGW_TRY(pgw_staging_pack(self->staging, dense, &packed, &fault, error));
    return pgw_staging_append(self->staging, packed, &whole, 0, shape->rows, 0, error);
}

pgw_status pgw_device_values_begin(pgw_device_values *self, pgw_page_shape *shape,
                                   const pgw_plain_batch *batch, pgw_error *error)
{
    if (!self->staging)
        PGW_TRY(pgw_staging_open(self->engine, &self->staging, error));
    shape->on_device = true;
    if (batch->offsets && !shape->csr)
        PGW_TRY(turn_to_csr(self, shape, error));
    self->staging->full_words = (uint64_t)pgw_shape_full_rows(shape) * batch->features;
    return PGW_OK;
}
