#include "input/arrays/transpose.h"

#define UNSORTED UINT64_MAX /* in place of a cursor */

/* The most that a window takes for one row and one entry. */
#define SLOT_BYTES (3 * sizeof(uint64_t) + sizeof(uint32_t))

static const char what[] = "turning columns into rows";

typedef struct transposer {
    pgw_engine *engine;
    const pgw_compressed *columns;
    uint64_t rows;
    uint64_t number;
    pgw_csr_sink *sink;
    void *context;

    uint64_t capacity; /* of a window, in rows and in entries; one row may have more entries */
    uint64_t *cursors; /* each column's first entry that no window has taken */
    uint64_t *counts;  /* of each counted row's entries; in a window, where its next one goes */
    uint64_t *offsets;
    uint32_t *features;
    char *values;
} transposer;

/* A row index that has been checked, and so has no sign. The usual widths avoid a jump table. */
static inline uint64_t row_at(pgw_array indices, uint64_t at)
{
    if (indices.stride == sizeof(uint32_t))
        return pgw_integer_at((pgw_array){indices.bytes, sizeof(uint32_t), PGW_TYPE_UINT32}, at);
    if (indices.stride == sizeof(uint64_t))
        return pgw_integer_at((pgw_array){indices.bytes, sizeof(uint64_t), PGW_TYPE_UINT64}, at);
    return pgw_integer_at(indices, at);
}

/* Checks the row indices, sets the cursors, and chooses the capacity. */
static pgw_status survey(transposer *self, pgw_error *error)
{
    const pgw_compressed *columns = self->columns;
    bool all_sorted = true;

    PGW_TRY(pgw_alloc(self->engine, &self->cursors, columns->lines, sizeof(uint64_t), what, error));
    for (uint64_t column = 0; column < columns->lines; column++) {
        uint64_t begin = pgw_integer_at(columns->offsets, column);
        uint64_t end = pgw_integer_at(columns->offsets, column + 1);
        bool sorted = true;

        for (uint64_t at = begin, last = 0; at < end; at++) {
            uint64_t row = pgw_integer_at(columns->indices, at);

            if (row >= self->rows)
                return PGW_FAIL_BATCH(error, self->number,
                                      ", row %" PRId64 ", feature %" PRIu64
                                      ": there is no such row",
                                      (int64_t)row, column);
            sorted &= row >= last;
            last = row;
        }
        self->cursors[column] = sorted ? begin : UNSORTED;
        all_sorted &= sorted;
    }

    /* Every window visits every column, which must not cost more than its entries do. */
    self->capacity = MAX(PGW_CHUNK_BYTES / SLOT_BYTES, columns->lines / 2);
    if (!all_sorted)
        self->capacity = MAX(self->capacity, pgw_available(self->engine) / 4 / SLOT_BYTES);
    return PGW_OK;
}

static void count_rows(transposer *self, uint64_t first, uint64_t rows)
{
    const pgw_compressed *columns = self->columns;
    pgw_array indices = columns->indices;
    uint64_t *counts = self->counts;

    memset(counts, 0, rows * sizeof *counts);
    for (uint64_t column = 0; column < columns->lines; column++) {
        bool sorted = self->cursors[column] != UNSORTED;
        uint64_t at = sorted ? self->cursors[column] : pgw_integer_at(columns->offsets, column);

        for (uint64_t end = pgw_integer_at(columns->offsets, column + 1); at < end; at++) {
            uint64_t row = row_at(indices, at) - first;

            if (row < rows)
                counts[row]++;
            else if (sorted)
                break;
        }
    }
}

/* A copy of a constant size is one instruction. */
static inline void copy_value(char *to, const char *from, int64_t bytes)
{
    if (bytes == sizeof(float))
        memcpy(to, from, sizeof(float));
    else if (bytes == sizeof(double))
        memcpy(to, from, sizeof(double));
    else
        memcpy(to, from, (size_t)bytes);
}

/* Moves a column's entries for the `rows` from `first` on to the places that `next` holds. */
static pgw_status scatter(transposer *self, uint32_t column, uint64_t first, uint64_t rows,
                          uint64_t *next, pgw_error *error)
{
    const pgw_compressed columns = *self->columns;
    bool sorted = self->cursors[column] != UNSORTED;
    uint64_t at = sorted ? self->cursors[column] : pgw_integer_at(columns.offsets, column);

    for (uint64_t end = pgw_integer_at(columns.offsets, column + 1); at < end; at++) {
        uint64_t row = row_at(columns.indices, at) - first;

        if (row >= rows && sorted)
            break;
        if (row >= rows)
            continue;

        uint64_t place = next[row]++;

        if (place > 0 && self->features[place - 1] == column && place > self->offsets[row])
            return PGW_FAIL_BATCH(error, self->number,
                                  ", row %" PRIu64 ", feature %" PRIu32
                                  ": the row has two values for it",
                                  first + row, column);
        self->features[place] = column;
        copy_value(self->values + place * (uint64_t)columns.values.stride,
                   pgw_array_from(columns.values, at).bytes, columns.values.stride);
    }
    if (sorted)
        self->cursors[column] = at;
    return PGW_OK;
}

/* Hands on as many of `*rows` counted rows as a window holds, and says how many those were. */
static pgw_status hand_on_window(transposer *self, uint64_t first, uint64_t *counts, uint64_t *rows,
                                 pgw_error *error)
{
    pgw_array values = self->columns->values;
    uint64_t taken = 0;
    uint64_t entries = 0;

    do {
        entries += counts[taken];
        counts[taken] = self->offsets[taken];
        self->offsets[++taken] = entries;
    } while (taken < *rows && entries + counts[taken] <= self->capacity);
    *rows = taken;

    PGW_TRY(pgw_grow(self->engine, &self->features, entries, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->values, entries, (uint64_t)values.stride, what, error));
    for (uint32_t column = 0; column < self->columns->lines; column++)
        PGW_TRY(scatter(self, column, first, taken, counts, error));
    values.bytes = self->values;

    pgw_compressed window = {taken, pgw_array_of(self->offsets, PGW_TYPE_DEFAULT, PGW_TYPE_UINT64),
                             pgw_array_of(self->features, PGW_TYPE_DEFAULT, PGW_TYPE_UINT32),
                             values};

    return self->sink(self->context, &window, first, error);
}

static pgw_status transpose(transposer *self, pgw_error *error)
{
    PGW_TRY(survey(self, error));

    uint64_t span = MIN(self->capacity, self->rows);

    PGW_TRY(pgw_alloc(self->engine, &self->counts, span, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_alloc(self->engine, &self->offsets, span + 1, sizeof(uint64_t), what, error));
    for (uint64_t first = 0; first < self->rows; first += span) {
        uint64_t counted = MIN(span, self->rows - first);

        count_rows(self, first, counted);
        for (uint64_t done = 0, rows; done < counted; done += rows) {
            rows = counted - done;
            PGW_TRY(hand_on_window(self, first + done, self->counts + done, &rows, error));
        }
    }
    return PGW_OK;
}

pgw_status pgw_transpose_csc(pgw_engine *engine, const pgw_compressed *columns, uint64_t rows,
                             uint64_t number, pgw_csr_sink *sink, void *context, pgw_error *error)
{
    transposer self = {engine, columns, rows, number, sink, .context = context};
    pgw_status status = transpose(&self, error);

    pgw_free(self.cursors);
    pgw_free(self.counts);
    pgw_free(self.offsets);
    pgw_free(self.features);
    pgw_free(self.values);
    return status;
}
