#include "input/npy/fortran.h"

#include <inttypes.h>
#include <unistd.h>

static pgw_status copy_cells(pgw_source *source, const pgw_npy_columns *columns, pgw_error *error)
{
    const pgw_npy_header *header = columns->header;
    uint64_t column_bytes = header->rows * header->cell_bytes;
    uint64_t total = column_bytes * header->columns;

    for (uint64_t done = 0; done < total;) {
        PGW_TRY(pgw_source_fill(source, 1, error));

        pgw_span ahead = pgw_source_ahead(source);

        if (ahead.length == 0)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s is truncated: it ends after %" PRIu64 " of its %" PRIu32 " columns",
                            source->name, done / column_bytes, header->columns);

        size_t size = MIN(ahead.length, total - done);

        PGW_TRY(pgw_scratch_write(source->engine, columns->fd, ahead.text, size, done, error));
        pgw_source_consume(source, size);
        done += size;
    }
    return PGW_OK;
}

pgw_status pgw_npy_columns_open(pgw_source *source, const pgw_npy_header *header,
                                uint64_t memory_bytes, pgw_npy_columns *columns, pgw_error *error)
{
    static const char what[] = "turning an array's columns into rows";
    uint64_t row_bytes = (uint64_t)header->columns * header->cell_bytes;
    uint64_t rows = MAX(MIN(memory_bytes / (row_bytes + header->cell_bytes), header->rows), 1);

    *columns = (pgw_npy_columns){.header = header, .source = source, .fd = -1, .block_rows = rows};
    PGW_TRY(pgw_scratch_open(source->engine, &columns->fd, error));
    PGW_TRY(copy_cells(source, columns, error));
    PGW_TRY(pgw_alloc(source->engine, &columns->column, rows, header->cell_bytes, what, error));
    return pgw_alloc(source->engine, &columns->block, rows, row_bytes, what, error);
}

PGW_INLINE void spread(const char *column, uint64_t rows, size_t cell_bytes, size_t row_bytes,
                       char *cells)
{
    for (uint64_t row = 0; row < rows; row++)
        memcpy(cells + row * row_bytes, column + row * cell_bytes, cell_bytes);
}

pgw_status pgw_npy_columns_read(pgw_npy_columns *columns, uint64_t first, uint64_t rows,
                                pgw_error *error)
{
    const pgw_npy_header *header = columns->header;
    size_t size = header->cell_bytes;
    size_t row_bytes = size * header->columns;

    for (uint64_t i = 0; i < header->columns; i++) {
        char *cells = columns->block + i * size;

        PGW_TRY(pgw_scratch_read(columns->source->engine, columns->fd, columns->column, rows * size,
                                 (i * header->rows + first) * size, error));
        if (size == sizeof(float))
            spread(columns->column, rows, sizeof(float), row_bytes, cells);
        else if (size == sizeof(double))
            spread(columns->column, rows, sizeof(double), row_bytes, cells);
        else
            spread(columns->column, rows, size, row_bytes, cells);
    }
    return PGW_OK;
}

void pgw_npy_columns_close(pgw_npy_columns *columns)
{
    if (columns->fd >= 0)
        close(columns->fd);
    pgw_free(columns->column);
    pgw_free(columns->block);
}
