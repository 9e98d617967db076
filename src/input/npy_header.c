#include "input/npy_header.h"

#include "input/reader.h"

#include <byteswap.h>

#define MAGIC "\x93NUMPY"
#define VERSION_OFFSET 6
#define LENGTH_OFFSET 8
#define DICTIONARY_BYTES_MAX MIB

#define AS_STORED(bits) (bits)

#define DEFINE_CONVERTER(name, type, bits_type, reorder)                                           \
    static void name(const char *cells, size_t count, float *values)                               \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            bits_type bits;                                                                        \
            type cell;                                                                             \
                                                                                                   \
            memcpy(&bits, cells + i * sizeof bits, sizeof bits);                                   \
            bits = reorder(bits);                                                                  \
            memcpy(&cell, &bits, sizeof cell);                                                     \
            values[i] = (float)cell;                                                               \
        }                                                                                          \
    }

DEFINE_CONVERTER(from_i1, int8_t, uint8_t, AS_STORED)
DEFINE_CONVERTER(from_u1, uint8_t, uint8_t, AS_STORED)
DEFINE_CONVERTER(from_i2, int16_t, uint16_t, AS_STORED)
DEFINE_CONVERTER(from_u2, uint16_t, uint16_t, AS_STORED)
DEFINE_CONVERTER(from_i4, int32_t, uint32_t, AS_STORED)
DEFINE_CONVERTER(from_u4, uint32_t, uint32_t, AS_STORED)
DEFINE_CONVERTER(from_i8, int64_t, uint64_t, AS_STORED)
DEFINE_CONVERTER(from_u8, uint64_t, uint64_t, AS_STORED)
DEFINE_CONVERTER(from_f8, double, uint64_t, AS_STORED)
DEFINE_CONVERTER(from_big_i2, int16_t, uint16_t, bswap_16)
DEFINE_CONVERTER(from_big_u2, uint16_t, uint16_t, bswap_16)
DEFINE_CONVERTER(from_big_i4, int32_t, uint32_t, bswap_32)
DEFINE_CONVERTER(from_big_u4, uint32_t, uint32_t, bswap_32)
DEFINE_CONVERTER(from_big_i8, int64_t, uint64_t, bswap_64)
DEFINE_CONVERTER(from_big_u8, uint64_t, uint64_t, bswap_64)
DEFINE_CONVERTER(from_big_f4, float, uint32_t, bswap_32)
DEFINE_CONVERTER(from_big_f8, double, uint64_t, bswap_64)

static const struct {
    const char *name; /* byte order, kind and size */
    pgw_npy_converter *convert;
} types[] = {
    {"<f4", NULL},        {"<f8", from_f8},     {"|b1", from_u1},     {"|i1", from_i1},
    {"|u1", from_u1},     {"<i2", from_i2},     {"<u2", from_u2},     {"<i4", from_i4},
    {"<u4", from_u4},     {"<i8", from_i8},     {"<u8", from_u8},     {">f4", from_big_f4},
    {">f8", from_big_f8}, {">i2", from_big_i2}, {">u2", from_big_u2}, {">i4", from_big_i4},
    {">u4", from_big_u4}, {">i8", from_big_i8}, {">u8", from_big_u8},
};

bool pgw_looks_like_npy(pgw_span start)
{
    return span_starts_with(start, span_of(MAGIC));
}

static pgw_span skip_any(pgw_span text, const char *characters)
{
    while (text.length && text.text[0] && strchr(characters, text.text[0]))
        text = span_between(text.text + 1, span_end(text));
    return text;
}

/* The text from the value of `key` on, past any opening quote. Empty if there is no such key. */
static pgw_span value_of(pgw_span dictionary, const char *key)
{
    const char *found = memmem(dictionary.text, dictionary.length, key, strlen(key));
    const char *after = found ? found + strlen(key) : span_end(dictionary);

    return skip_any(span_between(after, span_end(dictionary)), "'\": ");
}

static bool parse_type(pgw_span text, pgw_npy_header *header)
{
    for (size_t i = 0; i < LENGTH_OF(types); i++) {
        if (text.length > 3 && span_starts_with(text, span_of(types[i].name)) &&
            !is_digit(text.text[3])) {
            header->convert = types[i].convert;
            header->cell_bytes = (uint32_t)(types[i].name[2] - '0');
            return true;
        }
    }
    return false;
}

static bool parse_shape(pgw_span text, uint64_t shape[2])
{
    for (int i = 0; i < 2; i++) {
        text = skip_any(text, "(,L "); /* Python 2 wrote 3L */

        const char *stop = pgw_parse_digits(text.text, span_end(text), &shape[i]);

        if (stop == text.text)
            return false;
        text = span_between(stop, span_end(text));
    }
    return span_starts_with(skip_any(text, ",L "), span_of(")"));
}

static pgw_status refuse(const pgw_source *source, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s: %s", source->name, cause);
}

static pgw_status parse_dictionary(const pgw_source *source, pgw_span dictionary,
                                   pgw_npy_header *header, pgw_error *error)
{
    pgw_span order = value_of(dictionary, "fortran_order");
    uint64_t shape[2];

    if (!parse_type(value_of(dictionary, "descr"), header))
        return refuse(source,
                      "the array's type is not float32, float64, an integer or bool; save "
                      "array.astype(\"float32\")",
                      error);
    if (!parse_shape(value_of(dictionary, "shape"), shape))
        return refuse(source, "the array does not have two dimensions, rows and columns", error);
    if (span_starts_with(order, span_of("True")))
        return refuse(source,
                      "the array is in Fortran order, so its rows cannot be read in one pass; save "
                      "numpy.ascontiguousarray(array)",
                      error);
    if (!span_starts_with(order, span_of("False")))
        return refuse(source, "the .npy header is damaged", error);
    if (shape[1] == 0 || shape[1] > PGW_FEATURES_MAX)
        return refuse(source, "the array must have 1 to 16777216 columns", error);
    header->rows = shape[0];
    header->columns = (uint32_t)shape[1];
    return PGW_OK;
}

static pgw_status require(pgw_source *source, size_t bytes, pgw_error *error)
{
    PGW_TRY(pgw_source_fill(source, bytes, error));
    if (pgw_source_ahead(source).length < bytes)
        return refuse(source, "the .npy header is truncated", error);
    return PGW_OK;
}

pgw_status pgw_npy_read_header(pgw_source *source, pgw_npy_header *header, pgw_error *error)
{
    uint32_t length = 0;

    PGW_TRY(require(source, LENGTH_OFFSET + sizeof length, error));

    const char *start = pgw_source_ahead(source).text;
    uint8_t version = (uint8_t)start[VERSION_OFFSET];
    size_t length_bytes = version == 1 ? 2 : 4;

    if (version < 1 || version > 3)
        return refuse(source, "the .npy version is not 1, 2 or 3", error);
    memcpy(&length, start + LENGTH_OFFSET, length_bytes);
    if (length > DICTIONARY_BYTES_MAX)
        return refuse(source, "the .npy header is damaged", error);
    pgw_source_consume(source, LENGTH_OFFSET + length_bytes);
    PGW_TRY(require(source, length, error));
    PGW_TRY(
        parse_dictionary(source, (pgw_span){pgw_source_ahead(source).text, length}, header, error));
    pgw_source_consume(source, length);
    return PGW_OK;
}
