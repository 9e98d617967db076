/* Fuzzes the reader that $FUZZ_READER names. Its samples are first written to ./samples. */
#include "harness.h"
#include "readers.h"

#include <ctype.h>

static const reader_target *target = reader_targets;

static span samples[128];
static size_t sample_count;

static void write_sample(span input)
{
    char path[32];

    REQUIRE(sample_count < LENGTH_OF(samples));
    snprintf(path, sizeof path, "samples/%zu", sample_count);
    span_write(path, input);
    samples[sample_count++] = span_read(path);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const char *name = getenv("FUZZ_READER");

    (void)count, (void)arguments;
    REQUIRE(name);
    while (strcmp(target->name, name) != 0)
        REQUIRE(++target < reader_targets + READER_TARGETS);
    readers_open();
    target->sample(write_sample);
    return 0;
}

static uint64_t draw(uint64_t *state, uint64_t limit)
{
    *state = pgw_hash(state, sizeof *state, 0);
    return *state % limit;
}

/* Fields are aligned to the end of an input, as its head has any length. */
static size_t change_field(uint8_t *data, size_t size, uint64_t *state)
{
    /* As integers and as floats: 0, powers of two, 0.5, -1, 1e10, FLT_MAX, infinities and NaN. */
    static const uint64_t edges[] = {0,          1 << 8,     1 << 16,    1 << 24,    1U << 31,
                                     1ULL << 32, 1ULL << 40, 1ULL << 63, 0x3f000000, 0xbf800000,
                                     0x501502f9, 0x7f7fffff, 0x7f800000, 0xff800000, 0x7fc00000};
    size_t width = (size_t)1 << draw(state, 4);
    uint64_t value = 0;

    if (size < width)
        return size;

    uint8_t *field = data + size - width * (1 + draw(state, size / width));

    memcpy(&value, field, width);
    if (draw(state, 2))
        value = edges[draw(state, LENGTH_OF(edges))];
    value += draw(state, 3) - 1;
    memcpy(field, &value, width);
    return size;
}

static bool is_of_number(uint8_t byte)
{
    return isdigit(byte) || byte == '.' || byte == '-';
}

static size_t change_number(uint8_t *data, size_t size, size_t capacity, uint64_t *state)
{
    static const char *const edges[] = {"-1",   "0",     "1",     "2",    "3",        "5",
                                        "0.5",  "1e-45", "-3e38", "3e38", "16777216", "2147483647",
                                        "4096", "1e39",  "0,0",   ""};
    const char *edge = edges[draw(state, LENGTH_OF(edges))];
    size_t length = strlen(edge);
    size_t start = draw(state, size);

    while (start < size && !is_of_number(data[start]))
        start++;
    while (start > 0 && is_of_number(data[start - 1]))
        start--;

    size_t end = start;

    while (end < size && is_of_number(data[end]))
        end++;
    if (start + length + size - end > capacity)
        return size;
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, edge, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return start + length + size - end;
}

/*
 * Most of libFuzzer's own changes break the framing, and most of its corpus is refused early. The
 * later checks, and the consumers, are reached by changing one value of a sound input.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    uint64_t state = seed;
    const span *sample = &samples[draw(&state, sample_count)];

    if (draw(&state, 2) && sample->size <= capacity) {
        size = sample->size;
        memcpy(data, sample->bytes, size);
    }
    if (size == 0 || draw(&state, 4) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    return target->is_text ? change_number(data, size, capacity, &state)
                           : change_field(data, size, &state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pgw_error error;

    target->read((span){data, size}, &error);
    return 0;
}
