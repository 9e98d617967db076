#include "harness.h"

#include "input/reader/input.h"
#include "input/source/text.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUDGET_BYTES (16 * MIB)

typedef struct request {
    pgw_file_options options;
    bool two_shards; /* the halves of the file */
    bool has_schema;
    bool labels_wanted;
} request;

/* What one read gave, in a form that does not depend on how it was batched. */
typedef struct outcome {
    uint64_t rows_hash;
    uint64_t log_hash;
    pgw_error error;
} outcome;

static void apply_option(request *wanted, uint8_t letter)
{
    static const char *const second[] = {"1", NULL};
    static const char *const third[] = {"2", NULL};
    static const char *const tokens[] = {"-999", "inf", "x", NULL};
    pgw_file_options *options = &wanted->options;

    switch (letter) {
    case 'a':
        options->format = PGW_FORMAT_AUTO;
        break;
    case 'H':
        options->header = PGW_HEADER_PRESENT;
        break;
    case 'h':
        options->header = PGW_HEADER_ABSENT;
        break;
    case 'l':
        options->label = "0";
        break;
    case 'y':
        options->label = "Y";
        break;
    case 'w':
        options->weight = "1";
        break;
    case 'q':
        options->qid = "2";
        break;
    case 'b':
        options->label_upper_bound = "3";
        break;
    case 'd':
        options->drop_unlabeled = true;
        break;
    case 'i':
        options->ignore = second;
        break;
    case 'c':
        options->categorical = third;
        break;
    case 'm':
        options->missing = tokens;
        break;
    case '.':
        options->decimal = PGW_DECIMAL_POINT;
        break;
    case ',':
        options->decimal = PGW_DECIMAL_COMMA;
        break;
    case 'D':
        options->date_order = PGW_DATE_ORDER_DMY;
        break;
    case 'f':
        options->first_line = 2;
        break;
    case 's':
        options->delimiter = ' ';
        break;
    case ':':
        options->delimiter = ':';
        break;
    case 'u':
        options->encoding = "UTF-16LE";
        break;
    case 'W':
        options->encoding = "windows-1252";
        break;
    default:
        wanted->two_shards |= letter == '2';
        wanted->has_schema |= letter == 'p' || letter == 'v';
        wanted->labels_wanted |= letter == 'v';
    }
}

static void add_bytes(uint64_t *hash, const void *bytes, size_t length)
{
    *hash = pgw_hash(bytes, length, *hash);
}

static void on_log(void *context, pgw_level level, const char *message)
{
    (void)level;
    add_bytes(&((outcome *)context)->log_hash, message, strlen(message));
}

static void add_values(outcome *read, const pgw_plain_batch *batch, uint64_t row)
{
    uint64_t begin = batch->offsets ? batch->offsets[row] : row * batch->features;
    uint64_t end = batch->offsets ? batch->offsets[row + 1] : begin + batch->features;

    for (uint64_t i = begin; i < end; i++) {
        uint32_t feature = batch->offsets ? batch->indices[i] : (uint32_t)(i - begin);

        REQUIRE(feature < batch->features && !isinf(batch->values[i]));
        REQUIRE(!batch->offsets || i == begin || feature > batch->indices[i - 1]);
        if (isnan(batch->values[i]))
            continue;
        add_bytes(&read->rows_hash, &feature, sizeof feature);
        add_bytes(&read->rows_hash, &batch->values[i], sizeof(float));
    }
}

static pgw_status on_batch(void *context, const pgw_plain_batch *batch, pgw_error *error)
{
    outcome *read = context;

    (void)error;
    REQUIRE(batch->rows > 0);
    for (uint64_t row = 0; row < batch->rows; row++) {
        float roles[] = {batch->labels ? batch->labels[row] : 0,
                         batch->weights ? batch->weights[row] : 1,
                         batch->upper_bounds ? batch->upper_bounds[row] : 0};

        REQUIRE(isfinite(roles[0]) && isfinite(roles[1]) && roles[1] >= 0);
        add_bytes(&read->rows_hash, roles, sizeof roles);
        if (batch->qids)
            add_bytes(&read->rows_hash, &batch->qids[row], sizeof(uint64_t));
        add_values(read, batch, row);
    }
    return PGW_OK;
}

/* Two features, of which the second is categorical, and a label. */
static pgw_schema *make_schema(pgw_engine *engine)
{
    pgw_schema *schema;

    REQUIRE(pgw_schema_create(engine, 2, &schema, NULL) == PGW_OK);
    REQUIRE(pgw_schema_add_name(schema, "a", NULL) == PGW_OK);
    REQUIRE(pgw_schema_add_name(schema, "f2", NULL) == PGW_OK);
    REQUIRE(pgw_schema_set_categorical(schema, 1, 0, NULL) == PGW_OK);
    REQUIRE(pgw_schema_set_roles(schema, "y", "w", NULL) == PGW_OK);
    return schema;
}

static void read_files(const request *wanted, const char *const *paths, uint64_t memory_bytes,
                       outcome *read)
{
    /* The readers need no pager, and starting its threads would take most of each run. */
    pgw_engine engine = {
        .options = {.memory_bytes = BUDGET_BYTES, .threads = 2, .log = on_log, .context = read},
        .fork_depth = pgw_fork_depth(),
        .ranks.table.size = 1,
        .references = 1};
    pgw_schema *expected = wanted->has_schema ? make_schema(&engine) : NULL;
    pgw_input input = {
        .paths = paths,
        .options = &wanted->options,
        .intent = {expected, wanted->labels_wanted, .has_all_classes = wanted->labels_wanted},
        .memory_bytes = memory_bytes,
        .push = on_batch,
        .context = read};
    pgw_schema *schema;

    *read = (outcome){0};
    read->error.status = pgw_input_read(&engine, &input, &schema, &read->error);
    REQUIRE(read->error.status == PGW_OK || pgw_is_utf8(span_of(read->error.message)));
    REQUIRE(!strpbrk(read->error.message, "\n\r\x1B"));
    pgw_schema_release(schema);
    pgw_schema_release(expected);
    pgw_turns_clear(&engine.turns);
    REQUIRE(engine.used_bytes == 0);
}

typedef struct memory_file {
    int fd;
    char path[32];
} memory_file;

static memory_file make_file(const uint8_t *data, size_t size)
{
    memory_file file = {.fd = memfd_create("input", 0)};

    REQUIRE(file.fd >= 0 && write(file.fd, data, size) == (ssize_t)size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

pgw_status fuzz_read(pgw_format format, const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    request wanted = {.options.format = format};
    outcome small;
    outcome large;

    while (data < end && *data++ != '\n')
        apply_option(&wanted, data[-1]);

    const uint8_t *middle = wanted.two_shards ? data + (end - data) / 2 : end;

    while (middle < end && *middle++ != '\n')
        continue;

    memory_file files[] = {make_file(data, (size_t)(middle - data)),
                           make_file(middle, (size_t)(end - middle))};
    const char *paths[] = {files[0].path, files[1].path, NULL};

    read_files(&wanted, paths, 64, &small);
    read_files(&wanted, paths, 4 * MIB, &large);
    close(files[0].fd);
    close(files[1].fd);
    if (small.error.status == PGW_ERR_BUDGET || large.error.status == PGW_ERR_BUDGET)
        return PGW_ERR_BUDGET;
    REQUIRE(small.error.status == large.error.status);
    REQUIRE(strcmp(small.error.message, large.error.message) == 0);
    REQUIRE(small.log_hash == large.log_hash);
    REQUIRE(small.error.status != PGW_OK || small.rows_hash == large.rows_hash);
    return small.error.status;
}
