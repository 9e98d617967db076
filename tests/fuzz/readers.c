#include "readers.h"

#include "boost/model/model.h"
#include "consumers.h"
#include "harness.h"
#include "support/objectives.h"

#include <lz4.h>
#include <pagewood/view.h>
#include <unistd.h>

#define SAMPLE_BYTES_MAX 8192
#define SAMPLE_ROUNDS 2 /* resuming replays all but the last */

static pgw_engine *engine;
static forgery forgeries[FORGERIES];
static uint64_t idle_bytes; /* of the budget, between inputs */

void readers_open(void)
{
    pgw_engine_options options = {32 * MIB, 1, .scratch_dir = "."};

    REQUIRE(pgw_engine_open(&options, &engine, NULL) == PGW_OK);
    forgeries_make(engine, forgeries);
    idle_bytes = pgw_available(engine);
}

void readers_close(void)
{
    for (int i = 0; i < FORGERIES; i++)
        forgery_close(&forgeries[i]);
    pgw_engine_close(engine);
}

const forgery *readers_forgery(int number)
{
    return &forgeries[number];
}

/* Takes the next byte of an input's head. */
static uint32_t take_byte(span *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->bytes++;
}

static void give(void (*take)(span), span head, span rest)
{
    uint8_t bytes[SAMPLE_BYTES_MAX];

    REQUIRE(head.size + rest.size <= sizeof bytes);
    memcpy(bytes, head.bytes, head.size);
    memcpy(bytes + head.size, rest.bytes, rest.size);
    take((span){bytes, head.size + rest.size});
}

/* The first part from that number on which the forgery has, among the first `parts`. */
static pgw_part choose_part(const forgery *chosen, uint32_t number, uint32_t parts)
{
    while (!chosen->indexes[number % parts].bytes)
        number++;
    return number % parts;
}

static pgw_status finish(const forgery *chosen, pgw_part part, pgw_status status)
{
    forgery_restore(chosen, part);
    REQUIRE(pgw_available(engine) == idle_bytes);
    return status;
}

/* A cache that opens is used even if it is damaged, as nobody need verify it first. */
static pgw_status use_cache(const forgery *chosen, pgw_error *error)
{
    pgw_status verdict = pgw_cache_verify(engine, chosen->path, NULL, error);
    pgw_error other;
    pgw_error *next = verdict == PGW_OK ? error : &other;
    pgw_dataset *dataset;
    pgw_status status = pgw_dataset_open(engine, chosen->path, &dataset, next);

    REQUIRE(verdict != PGW_OK || status == PGW_OK);
    if (status == PGW_OK)
        status = consume_dataset(dataset, next);
    pgw_dataset_close(dataset);
    return verdict == PGW_OK ? status : verdict;
}

static pgw_status read_manifest(span input, pgw_error *error)
{
    const forgery *chosen = &forgeries[take_byte(&input) % FORGERIES];

    forgery_put_manifest(chosen, input);
    return finish(chosen, PGW_PART_TABLE, use_cache(chosen, error));
}

static void sample_manifests(void (*take)(span))
{
    for (uint8_t i = 0; i < FORGERIES; i++)
        give(take, (span){&i, 1}, forgeries[i].manifest_body);
}

static pgw_status read_index(span input, pgw_error *error)
{
    const forgery *chosen = &forgeries[take_byte(&input) % FORGERIES];
    pgw_part part = choose_part(chosen, take_byte(&input), PGW_PARTS);

    forgery_put_index(chosen, part, input);
    return finish(chosen, part, use_cache(chosen, error));
}

static void sample_indexes(void (*take)(span))
{
    for (uint8_t i = 0; i < FORGERIES; i++)
        for (pgw_part part = 0; part < PGW_PARTS; part++)
            if (forgeries[i].indexes[part].bytes)
                give(take, (span){(uint8_t[]){i, (uint8_t)part}, 2}, forgeries[i].indexes[part]);
}

/* Most blocks are refused, so the changed one is read before anything else. */
static pgw_status read_page(span input, pgw_error *error)
{
    const forgery *chosen = &forgeries[take_byte(&input) % FORGERIES];
    pgw_part part = choose_part(chosen, take_byte(&input), PGW_PAGED_PARTS);
    uint32_t block = take_byte(&input) % chosen->dataset->sets[part]->store->blocks_per_page;
    uint32_t size = take_byte(&input);
    pgw_dataset *dataset;

    size |= take_byte(&input) << 8;
    forgery_put_block(chosen, part, block, input, size ? size : (uint32_t)input.size);

    pgw_status status = pgw_dataset_open(engine, chosen->path, &dataset, error);

    if (status == PGW_OK)
        status = consume_pages(dataset, pgw_kind_of(part), error);
    if (status == PGW_OK)
        status = consume_dataset(dataset, error);
    pgw_dataset_close(dataset);
    REQUIRE(status == PGW_OK || !strstr(error->message, "checksum"));
    return finish(chosen, part, status);
}

/* The second codec of docs/cache-format.md. Returns 0 for a block of more than two words. */
static size_t pack_two_words(span block, uint8_t *packed)
{
    const uint32_t *words = (const uint32_t *)block.bytes;
    size_t count = block.size / sizeof *words;
    uint32_t pair[] = {words[0], words[0]};
    uint8_t *bits = packed + 1 + sizeof pair;

    memset(bits, 0, divide_up(count, 8));
    for (size_t i = 0; i < count; i++) {
        if (pair[1] == pair[0])
            pair[1] = words[i];
        if (words[i] != pair[0] && words[i] != pair[1])
            return 0;
        bits[i / 8] |= (words[i] != pair[0]) << i % 8;
    }
    *packed = 2;
    memcpy(packed + 1, pair, sizeof pair);
    return 1 + sizeof pair + divide_up(count, 8);
}

/* Pagewood would compress no block so small, but reads one all the same. */
static void sample_block(void (*take)(span), uint8_t number, uint8_t part, uint8_t block)
{
    span plain = forgery_block(&forgeries[number], part, block);
    uint8_t head[] = {number, part, block, 0, 0};
    uint8_t packed[SAMPLE_BYTES_MAX] = {1};
    size_t size = (size_t)LZ4_compress_default((const char *)plain.bytes, (char *)packed + 1,
                                               (int)plain.size, (int)plain.size - 2);

    give(take, (span){head, sizeof head}, plain);
    memcpy(head + 3, &(uint16_t){(uint16_t)plain.size}, sizeof(uint16_t));
    if (size)
        give(take, (span){head, sizeof head}, (span){packed, 1 + size});
    size = pack_two_words(plain, packed);
    if (size)
        give(take, (span){head, sizeof head}, (span){packed, size});
}

static void sample_pages(void (*take)(span))
{
    for (uint8_t i = 0; i < FORGERIES; i++) {
        for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
            const pgw_page_set *set = forgeries[i].dataset->sets[part];

            for (uint32_t block = 0; set && block < set->store->blocks_per_page; block++)
                sample_block(take, i, (uint8_t)part, (uint8_t)block);
        }
    }
}

static pgw_dataset *dataset_for(test_objective objective)
{
    return forgeries[objective == PGW_SQUARED_ERROR].dataset;
}

/* The run that made the sample of this objective. Between them they use every part of the record.
 */
static pgw_status train_on(test_objective objective, uint32_t rounds, pgw_error *error)
{
    pgw_dataset *dataset = dataset_for(objective);
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    options.objective = objective_of(objective)->name;
    options.rounds = rounds;
    options.max_depth = 2;
    options.subsample = objective == PGW_SQUARED_ERROR ? 0.7 : 1;
    if (objective == PGW_LOGISTIC)
        PGW_TRY(pgw_dataset_view(dataset, &(pgw_view_options){0}, &options.valid, error));
    options.early_stopping = objective == PGW_LOGISTIC;
    options.path = "saved.json";
    options.resume = true;

    pgw_status status = pgw_train(dataset, &options, &model, error);

    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    return status;
}

/* Training resumes from the saved copy, which has the right digest. */
static pgw_status use_model(pgw_model *model, pgw_error *error)
{
    pgw_error first = {0};

    model->record.digest = pgw_record_digest(&model->record, model->digest);
    PGW_TRY(check_saving(engine, model, error));
    keep_first(&first, consume_model(model, dataset_for(which_objective(model->objective)), error),
               error);
    keep_first(&first, train_on(which_objective(model->objective), SAMPLE_ROUNDS + 1, error),
               error);
    return pgw_error_copy(error, &first);
}

static pgw_status read_model(span input, pgw_error *error)
{
    pgw_model *model;

    span_write("model.json", input);

    pgw_status status = pgw_model_load(engine, "model.json", &model, error);

    if (status == PGW_OK)
        status = use_model(model, error);
    else
        REQUIRE(status == PGW_ERR_BUDGET || strstr(error->message, "model.json"));
    pgw_model_close(model);
    REQUIRE(pgw_available(engine) == idle_bytes);
    return status;
}

static void sample_models(void (*take)(span))
{
    static const test_objective objectives[] = {PGW_SQUARED_ERROR, PGW_LOGISTIC, PGW_SOFTPROB};

    for (size_t i = 0; i < LENGTH_OF(objectives); i++) {
        unlink("saved.json");
        REQUIRE(train_on(objectives[i], SAMPLE_ROUNDS, NULL) == PGW_OK);

        span file = span_read("saved.json");

        /* Under another key the checksum is passed over, and so changes get past it. */
        *(char *)memmem(file.bytes, file.size, "checksum", strlen("checksum")) = 'x';
        take(file);
        free((void *)file.bytes);
    }
}

const reader_target reader_targets[READER_TARGETS] = {
    {"manifest", read_manifest, sample_manifests, .is_text = false},
    {"index", read_index, sample_indexes, .is_text = false},
    {"page", read_page, sample_pages, .is_text = false},
    {"model", read_model, sample_models, .is_text = true},
};
