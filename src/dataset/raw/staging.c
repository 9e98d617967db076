#include "dataset/raw/staging.h"

#include "device/upload.h"
#include "pages/sparse.h"

static const char what[] = "filling a page";

pgw_status pgw_staging_open(pgw_engine *engine, pgw_staging **staging, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, staging, 1, sizeof **staging, what, error));
    **staging = (pgw_staging){.engine = engine, .stream = pgw_tier_stream(engine->tier)};
    return PGW_OK;
}

void pgw_staging_close(pgw_staging *self)
{
    if (!self)
        return;

    const void *reserved[] = {self->values.words,   self->offsets.words,  self->indices.words,
                              self->packed_offsets, self->packed_entries, self->entries,
                              self->findings};

    for (size_t i = 0; i < LENGTH_OF(reserved); i++)
        pgw_device_free(self->engine, reserved[i]);
    pgw_free(self->row_offsets);
    pgw_free(self);
}

/* Findings go to the device as they start, and come back once a kernel has added to them. */
static pgw_status send_findings(pgw_staging *self, const void *findings, uint64_t bytes,
                                pgw_error *error)
{
    return pgw_upload(self->engine, self->stream, &self->findings, findings, bytes, what, error);
}

static pgw_status fetch_findings(pgw_staging *self, void *findings, uint64_t bytes,
                                 pgw_error *error)
{
    return pgw_device_read(self->engine, self->stream, findings, self->findings, bytes, error);
}

/* The host sums the rows' lengths, as it needs the offsets anyway to end its pages. */
static pgw_status make_offsets(pgw_staging *self, pgw_loose_rows rows, pgw_error *error)
{
    pgw_engine *engine = self->engine;
    uint64_t words = 2 * (uint64_t)rows.rows + 1;

    PGW_TRY(pgw_grow(engine, &self->row_offsets, words, sizeof(uint32_t), what, error));
    PGW_TRY(
        pgw_device_reserve(engine, &self->packed_offsets, words, sizeof(uint32_t), what, error));

    uint32_t *lengths = self->packed_offsets + 1;
    uint32_t *offsets = self->row_offsets;

    PGW_TRY(pgw_cuda_staging.measure(rows, lengths, lengths + rows.rows, self->stream, error));
    PGW_TRY(pgw_device_read(engine, self->stream, offsets + 1, lengths,
                            (words - 1) * sizeof(uint32_t), error));
    for (uint32_t row = 0; row < rows.rows; row++)
        offsets[row + 1] += offsets[row];
    self->row_widths = offsets + rows.rows + 1;
    return pgw_device_write(engine, self->stream, self->packed_offsets, offsets,
                            (rows.rows + 1) * sizeof(uint32_t), error);
}

pgw_status pgw_staging_pack(pgw_staging *self, pgw_loose_rows rows, pgw_sparse *packed,
                            unsigned long long *fault, pgw_error *error)
{
    PGW_TRY(make_offsets(self, rows, error));

    uint32_t entries = self->row_offsets[rows.rows];

    PGW_TRY(pgw_device_reserve(self->engine, &self->packed_entries, entries,
                               sizeof(uint32_t) + sizeof(float), what, error));

    float *values = (float *)(self->packed_entries + entries);

    *packed = (pgw_sparse){rows.features, self->packed_offsets, self->packed_entries, values};
    *fault = PGW_NO_FAULT;
    PGW_TRY(send_findings(self, fault, sizeof *fault, error));
    PGW_TRY(pgw_cuda_staging.pack(rows, self->packed_offsets, self->packed_entries, values,
                                  self->findings, self->stream, error));
    return fetch_findings(self, fault, sizeof *fault, error);
}

pgw_status pgw_staging_survey(pgw_staging *self, pgw_sparse rows, pgw_piece *pieces, uint32_t count,
                              bool counts_entries, pgw_error *error)
{
    uint32_t longest = 0;

    for (uint32_t i = 0; i < count; i++) {
        longest = MAX(longest, pieces[i].count);
        self->dense_rows += rows.offsets ? 0 : pieces[i].count / rows.width;
    }
    if (counts_entries)
        PGW_TRY(pgw_device_reserve(self->engine, &self->entries, rows.width, sizeof *self->entries,
                                   "counting each feature's values", error));
    PGW_TRY(send_findings(self, pieces, count * sizeof *pieces, error));
    PGW_TRY(pgw_cuda_staging.survey(rows, self->findings, count, longest, self->entries,
                                    self->stream, error));
    return fetch_findings(self, pieces, count * sizeof *pieces, error);
}

pgw_status pgw_staging_check_codes(pgw_staging *self, pgw_sparse rows, uint32_t row_count,
                                   pgw_code_check *checks, uint32_t count, pgw_error *error)
{
    PGW_TRY(send_findings(self, checks, count * sizeof *checks, error));
    PGW_TRY(
        pgw_cuda_staging.check_codes(rows, row_count, self->findings, count, self->stream, error));
    return fetch_findings(self, checks, count * sizeof *checks, error);
}

pgw_status pgw_staging_collect(pgw_staging *self, uint32_t features, uint64_t *entries,
                               pgw_error *error)
{
    uint64_t counted[4096];

    for (uint32_t done = 0, step; done < features; done += step) {
        step = MIN((uint32_t)LENGTH_OF(counted), features - done);
        PGW_TRY(pgw_device_read(self->engine, self->stream, counted, self->entries + done,
                                step * sizeof *counted, error));
        for (uint32_t i = 0; i < step; i++)
            entries[done + i] += self->dense_rows + counted[i];
    }
    self->dense_rows = 0;
    return pgw_device_zero(self->engine, self->stream, self->entries, features * sizeof *counted,
                           error);
}

/* Makes room for `count` words, of which the first `kept` stay. */
static pgw_status grow(pgw_staging *self, pgw_words *array, uint64_t kept, uint64_t count,
                       pgw_error *error)
{
    pgw_words old = *array;
    pgw_words grown = {NULL, MAX(count, old.capacity + old.capacity / 2)};

    if (old.words && count <= old.capacity)
        return PGW_OK;
    if (count <= self->full_words)
        grown.capacity = MIN(grown.capacity, self->full_words);
    PGW_TRY(pgw_device_reserve(self->engine, &grown.words, grown.capacity, sizeof(uint32_t), what,
                               error));
    *array = grown;

    pgw_status status = pgw_cuda_staging.copy(grown.words, old.words, kept, 0, self->stream, error);

    pgw_device_free(self->engine, old.words);
    return status;
}

static pgw_status append(pgw_staging *self, pgw_words *array, uint64_t kept, const void *words,
                         uint64_t count, uint32_t shift, pgw_error *error)
{
    PGW_TRY(grow(self, array, kept, kept + count, error));
    return pgw_cuda_staging.copy(array->words + kept, words, count, shift, self->stream, error);
}

pgw_status pgw_staging_append(pgw_staging *self, pgw_sparse rows, const pgw_piece *piece,
                              uint32_t first, uint32_t count, uint32_t page_rows, pgw_error *error)
{
    PGW_TRY(append(self, &self->values, piece->position, rows.values + piece->first, piece->count,
                   0, error));
    if (!rows.offsets)
        return PGW_OK;
    PGW_TRY(append(self, &self->indices, piece->position, rows.indices + piece->first, piece->count,
                   0, error));
    return append(self, &self->offsets, page_rows, rows.offsets + first, count + 1,
                  piece->position - (uint32_t)piece->first, error);
}

static pgw_status copy(const pgw_staging *self, const void *to, const void *from, uint64_t words,
                       pgw_error *error)
{
    return pgw_cuda_staging.copy((void *)to, from, words, 0, self->stream, error);
}

pgw_status pgw_staging_encode(pgw_staging *self, pgw_sparse source, uint32_t rows, uint32_t entries,
                              uint8_t *block, void *head, pgw_error *error)
{
    uint64_t size = pgw_sparse_encode_header(rows, source.width, entries, head);
    pgw_sparse page = pgw_sparse_view_at(head, block);
    unsigned long long fault;

    PGW_TRY(pgw_device_write(self->engine, self->stream, block, head, PGW_HEAD_BYTES, error));
    if (size % PGW_BLOCK_ALIGN)
        PGW_TRY(pgw_device_zero(self->engine, self->stream, block + size,
                                round_up(size, PGW_BLOCK_ALIGN) - size, error));
    if (!page.offsets && source.offsets)
        return pgw_cuda_staging.spread(source, rows, (float *)page.values, self->stream, error);
    if (!page.offsets)
        return copy(self, page.values, source.values, (uint64_t)rows * source.width, error);
    if (!source.offsets)
        PGW_TRY(pgw_staging_pack(self,
                                 (pgw_loose_rows){rows, source.width, .values = source.values},
                                 &source, &fault, error));
    PGW_TRY(copy(self, page.offsets, source.offsets, rows + 1, error));
    PGW_TRY(copy(self, page.indices, source.indices, entries, error));
    return copy(self, page.values, source.values, entries, error);
}
