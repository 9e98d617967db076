#include "input/npy/header.h"

#include "base/half.h"
#include "input/reader/reader.h"

#include <byteswap.h>

#define MAGIC "\x93NUMPY"
#define VERSION_OFFSET 6
#define LENGTH_OFFSET 8
#define DICTIONARY_BYTES_MAX MIB

#define AS_STORED(bits) (bits)

#define DEFINE_LOADER(name, type, bits_type, reorder)                                              \
    static inline type load_##name(const char *cell)                                               \
    {                                                                                              \
        bits_type bits;                                                                            \
        type value;                                                                                \
                                                                                                   \
        memcpy(&bits, cell, sizeof bits);                                                          \
        bits = reorder(bits);                                                                      \
        memcpy(&value, &bits, sizeof value);                                                       \
        return value;                                                                              \
    }

#define DEFINE_READERS(name, cell_bytes)                                                           \
    static long double read_##name(const char *cell)                                               \
    {                                                                                              \
        return load_##name(cell);                                                                  \
    }                                                                                              \
    static void convert_##name(const char *cells, size_t count, float *values)                     \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            values[i] = (float)load_##name(cells + i * (cell_bytes));                              \
    }

#define DEFINE_TYPE(name, type, bits_type, reorder)                                                \
    DEFINE_LOADER(name, type, bits_type, reorder)                                                  \
    DEFINE_READERS(name, sizeof(type))

DEFINE_TYPE(i1, int8_t, uint8_t, AS_STORED)
DEFINE_TYPE(u1, uint8_t, uint8_t, AS_STORED)
DEFINE_TYPE(i2, int16_t, uint16_t, AS_STORED)
DEFINE_TYPE(u2, uint16_t, uint16_t, AS_STORED)
DEFINE_TYPE(i4, int32_t, uint32_t, AS_STORED)
DEFINE_TYPE(u4, uint32_t, uint32_t, AS_STORED)
DEFINE_TYPE(f4, float, uint32_t, AS_STORED)
DEFINE_TYPE(i8, int64_t, uint64_t, AS_STORED)
DEFINE_TYPE(u8, uint64_t, uint64_t, AS_STORED)
DEFINE_TYPE(f8, double, uint64_t, AS_STORED)
DEFINE_TYPE(big_i2, int16_t, uint16_t, bswap_16)
DEFINE_TYPE(big_u2, uint16_t, uint16_t, bswap_16)
DEFINE_TYPE(big_i4, int32_t, uint32_t, bswap_32)
DEFINE_TYPE(big_u4, uint32_t, uint32_t, bswap_32)
DEFINE_TYPE(big_f4, float, uint32_t, bswap_32)
DEFINE_TYPE(big_i8, int64_t, uint64_t, bswap_64)
DEFINE_TYPE(big_u8, uint64_t, uint64_t, bswap_64)
DEFINE_TYPE(big_f8, double, uint64_t, bswap_64)
DEFINE_TYPE(long_double, long double, long double, AS_STORED)

static float load_f2(const char *cell)
{
    return pgw_float_of_half(load_u2(cell));
}

static float load_big_f2(const char *cell)
{
    return pgw_float_of_half(load_big_u2(cell));
}

DEFINE_READERS(f2, 2)
DEFINE_READERS(big_f2, 2)

#define TYPE(order_and_kind, bytes, name)                                                          \
    {                                                                                              \
        order_and_kind, bytes, convert_##name, read_##name                                         \
    }

static const struct {
    const char *order_and_kind;
    uint32_t bytes;
    pgw_npy_converter *convert;
    pgw_npy_reader *read;
} types[] = {
    TYPE("<b", 1, u1),     TYPE("<i", 1, i1),
    TYPE("<u", 1, u1),     TYPE("<i", 2, i2),
    TYPE("<i", 4, i4),     TYPE("<i", 8, i8),
    TYPE("<u", 2, u2),     TYPE("<u", 4, u4),
    TYPE("<u", 8, u8),     TYPE("<f", 2, f2),
    TYPE("<f", 4, f4),     TYPE("<f", 8, f8),
    TYPE(">i", 2, big_i2), TYPE(">i", 4, big_i4),
    TYPE(">i", 8, big_i8), TYPE(">u", 2, big_u2),
    TYPE(">u", 4, big_u4), TYPE(">u", 8, big_u8),
    TYPE(">f", 2, big_f2), TYPE(">f", 4, big_f4),
    TYPE(">f", 8, big_f8), TYPE("<f", sizeof(long double), long_double),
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

/* NumPy writes one spelling of a type, and reads many, which other writers use. */
static const char *const type_aliases[][2] = {
    {"?", "b1"},         {"b", "i1"},         {"B", "u1"},      {"h", "i2"},
    {"H", "u2"},         {"i", "i4"},         {"I", "u4"},      {"l", "i8"},
    {"L", "u8"},         {"q", "i8"},         {"Q", "u8"},      {"e", "f2"},
    {"f", "f4"},         {"d", "f8"},         {"bool", "b1"},   {"int8", "i1"},
    {"int16", "i2"},     {"int32", "i4"},     {"int64", "i8"},  {"uint8", "u1"},
    {"uint16", "u2"},    {"uint32", "u4"},    {"uint64", "u8"}, {"float16", "f2"},
    {"float32", "f4"},   {"float64", "f8"},   {"byte", "i1"},   {"ubyte", "u1"},
    {"short", "i2"},     {"ushort", "u2"},    {"intc", "i4"},   {"uintc", "u4"},
    {"int", "i8"},       {"uint", "u8"},      {"long", "i8"},   {"ulong", "u8"},
    {"longlong", "i8"},  {"ulonglong", "u8"}, {"intp", "i8"},   {"uintp", "u8"},
    {"p", "i8"},         {"P", "u8"},         {"half", "f2"},   {"single", "f4"},
    {"double", "f8"},    {"float", "f8"},     {"g", "f16"},     {"longdouble", "f16"},
    {"float128", "f16"},
};

/* Takes the byte order off a type, and returns whether that is big-endian. */
static bool take_order(pgw_span *type)
{
    bool is_big = span_take(type, ">");

    if (!is_big && !span_take(type, "<") && !span_take(type, "="))
        span_take(type, "|");
    return is_big;
}

static bool parse_type(pgw_span type, pgw_npy_header *header)
{
    bool is_big = take_order(&type);
    uint64_t bytes;

    for (size_t i = 0; i < LENGTH_OF(type_aliases); i++)
        if (span_equals(type, span_of(type_aliases[i][0])))
            type = span_of(type_aliases[i][1]);
    if (type.length == 0 ||
        pgw_parse_digits(type.text + 1, span_end(type), &bytes) != span_end(type))
        return false;
    for (size_t i = 0; i < LENGTH_OF(types); i++) {
        if (bytes != types[i].bytes || type.text[0] != types[i].order_and_kind[1] ||
            (is_big && bytes > 1) != (types[i].order_and_kind[0] == '>'))
            continue;
        header->convert = types[i].convert == convert_f4 ? NULL : types[i].convert;
        header->read = types[i].read;
        header->cell_bytes = types[i].bytes;
        header->is_single = type.text[0] == 'f' && bytes <= sizeof(float);
        return true;
    }
    return false;
}

/* For a type that cannot be read. */
static const char *name_type(pgw_span type)
{
    static const char *const names[][2] = {
        {"[", "structured"}, {"O", "object"},     {"U", "str"},         {"S", "bytes"},
        {"c", "complex"},    {"M", "datetime64"}, {"m", "timedelta64"}, {"V", "void"},
    };

    take_order(&type);
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (span_starts_with(type, span_of(names[i][0])))
            return names[i][1];
    return "unknown";
}

/* A vector is a table of one column. */
static bool parse_shape(pgw_span text, uint64_t shape[2])
{
    shape[1] = 1;
    text = skip_any(text, "( ");
    for (int i = 0; i < 2 && text.length && is_digit(text.text[0]); i++) {
        const char *stop = pgw_parse_digits(text.text, span_end(text), &shape[i]);

        text = skip_any(span_between(stop, span_end(text)), ",L "); /* Python 2 wrote 3L */
        if (span_take(&text, ")"))
            return true;
    }
    return false;
}

static pgw_status refuse(const pgw_source *source, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s: %s", source->name, cause);
}

static pgw_status parse_dictionary(const pgw_source *source, pgw_span dictionary,
                                   pgw_npy_header *header, pgw_error *error)
{
    pgw_span order = value_of(dictionary, "fortran_order");
    pgw_span type = value_of(dictionary, "descr");
    uint64_t shape[2];

    for (size_t length = 0; length < type.length; length++)
        if (type.text[length] == '\'' || type.text[length] == '"')
            type.length = length;
    if (!parse_type(type, header))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s: the array's type is %s, and not a float, an integer or bool; save "
                        "array.astype(\"float64\")",
                        source->name, name_type(type));
    if (!parse_shape(value_of(dictionary, "shape"), shape))
        return refuse(source, "the array does not have one or two dimensions, rows and columns",
                      error);
    header->by_column = span_take(&order, "True");
    if (!header->by_column && !span_take(&order, "False"))
        return refuse(source, "the .npy header is damaged", error);
    if (shape[1] == 0 || shape[1] > PGW_FEATURES_MAX)
        return refuse(source, "the array must have 1 to 16777216 columns", error);
    if (shape[0] > INT64_MAX / shape[1] / header->cell_bytes)
        return refuse(source, "the .npy header is damaged", error);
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
