#include "input/columns/union.h"

static const char what[] = "the names of columns and categories";

/* Bytes from pgw_alloc. Zeroed is empty. */
typedef struct message {
    char *bytes;
    uint64_t size;
} message;

static pgw_status pack(pgw_engine *engine, message *into, const void *bytes, uint64_t size,
                       pgw_error *error)
{
    if (size == 0)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &into->bytes, into->size + size, 1, what, error));
    memcpy(into->bytes + into->size, bytes, size);
    into->size += size;
    return PGW_OK;
}

/* Replaces the contents of `copy` by those of the message that rank `from` gives as `own`. */
static pgw_status deliver(pgw_engine *engine, uint32_t from, message own, message *copy,
                          pgw_error *error)
{
    PGW_TRY(pgw_broadcast(engine, from, &own.size, sizeof own.size, what, error));
    copy->size = 0;
    if (own.size == 0)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &copy->bytes, own.size, 1, what, error));
    if (pgw_rank(engine) == from && own.bytes)
        memcpy(copy->bytes, own.bytes, own.size);
    copy->size = own.size;
    return pgw_broadcast(engine, from, copy->bytes, copy->size, what, error);
}

/* A byte that says whether there is one, and then the text. */
static pgw_status pack_role(pgw_engine *engine, message *into, const char *name, pgw_error *error)
{
    PGW_TRY(pack(engine, into, &(char){name ? 1 : 0}, 1, error));
    return name ? pack(engine, into, name, strlen(name) + 1, error) : PGW_OK;
}

static const char *unpack_role(const char **at)
{
    const char *name = *(*at)++ ? *at : NULL;

    *at += name ? strlen(name) + 1 : 0;
    return name;
}

static pgw_status pack_columns(const pgw_schema *schema, message *into, pgw_error *error)
{
    PGW_TRY(pack_role(schema->engine, into, schema->label, error));
    PGW_TRY(pack_role(schema->engine, into, schema->weight, error));
    PGW_TRY(pack_role(schema->engine, into, schema->conventions, error));
    return pack(schema->engine, into, schema->names.text, pgw_names_text_bytes(&schema->names),
                error);
}

static pgw_status unpack_columns(message from, pgw_schema *schema, pgw_error *error)
{
    const char *at = from.bytes;
    const char *label = unpack_role(&at);
    const char *weight = unpack_role(&at);

    PGW_TRY(pgw_schema_set_roles(schema, label, weight, error));
    PGW_TRY(pgw_schema_set_conventions(schema, unpack_role(&at), error));
    for (; at < from.bytes + from.size; at += strlen(at) + 1)
        PGW_TRY(pgw_schema_add_name(schema, at, error));
    return PGW_OK;
}

static void clear_message(const message *self)
{
    pgw_free(self->bytes);
}

pgw_status pgw_agree_on_columns(pgw_engine *engine, uint32_t from, uint32_t features,
                                pgw_schema **schema, pgw_error *error)
{
    PGW_CLEANUP(clear_message) message own = {0};
    PGW_CLEANUP(clear_message) message first = {0};

    if (*schema)
        PGW_TRY(pack_columns(*schema, &own, error));
    PGW_TRY(deliver(engine, from, own, &first, error));
    if (!first.bytes)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "rank %u has no columns to agree on", from);
    if (!*schema) {
        PGW_TRY(pgw_schema_create(engine, features, schema, error));
        return unpack_columns(first, *schema, error);
    }
    if (!own.bytes || own.size != first.size || memcmp(own.bytes, first.bytes, own.size) != 0)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "its columns differ from those of rank %u in their names or order", from);
    return PGW_OK;
}

pgw_status pgw_share_conventions(pgw_schema *schema, uint32_t from, pgw_error *error)
{
    message own = {schema->conventions, schema->conventions ? strlen(schema->conventions) + 1 : 0};
    PGW_CLEANUP(clear_message) message first = {0};

    PGW_TRY(deliver(schema->engine, from, own, &first, error));
    return pgw_schema_set_conventions(schema, first.bytes, error);
}

/* Its names follow it in a message. */
typedef struct dictionary_head {
    uint32_t feature;
    uint32_t count;
    uint64_t text_bytes;
} dictionary_head;

static pgw_status pack_dictionaries(const pgw_schema *schema, message *into, pgw_error *error)
{
    for (uint32_t i = 0; i < schema->dictionary_count; i++) {
        const pgw_dictionary *from = &schema->dictionaries[i];
        dictionary_head head = {from->feature, from->count, pgw_names_text_bytes(&from->names)};

        PGW_TRY(pack(schema->engine, into, &head, sizeof head, error));
        PGW_TRY(pack(schema->engine, into, from->names.text, head.text_bytes, error));
    }
    return PGW_OK;
}

static pgw_status check_type(const pgw_schema *schema, const uint64_t *entries, uint32_t feature,
                             uint32_t other_rank, pgw_error *error)
{
    const char *name = pgw_schema_name(schema, feature);

    if (!entries || pgw_schema_is_categorical(schema, feature))
        return PGW_OK;
    if (feature == PGW_LABEL)
        return PGW_FAIL(error, PGW_ERR_INPUT, "its labels are numbers, but rank %u has classes",
                        other_rank);
    if (feature < schema->features && entries[feature] > 0)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "feature %u (\"%.200s\") has numbers, but categories on rank %u", feature,
                        name ? name : "", other_rank);
    return PGW_OK;
}

static pgw_status add_dictionaries(pgw_schema *schema, const uint64_t *entries, message from,
                                   uint32_t other_rank, pgw_error *error)
{
    for (uint64_t at = 0; at < from.size;) {
        dictionary_head head;

        memcpy(&head, from.bytes + at, sizeof head);
        at += sizeof head;
        PGW_TRY(check_type(schema, entries, head.feature, other_rank, error));
        for (uint64_t end = at + head.text_bytes; at < end; at += strlen(from.bytes + at) + 1)
            PGW_TRY(pgw_schema_add_category(schema, head.feature, from.bytes + at,
                                            strlen(from.bytes + at), NULL, error));
        PGW_TRY(pgw_schema_set_categorical(schema, head.feature, head.count, error));
    }
    return PGW_OK;
}

/* The ranks take turns, so that none holds more than one other's names besides the union. */
pgw_status pgw_unite_categories(pgw_schema *schema, const uint64_t *entries, pgw_error *error)
{
    pgw_engine *engine = schema->engine;
    PGW_CLEANUP(clear_message) message own = {0};
    PGW_CLEANUP(clear_message) message other = {0};

    PGW_TRY(pack_dictionaries(schema, &own, error));
    for (uint32_t rank = 0; rank < pgw_rank_count(engine); rank++) {
        PGW_TRY(deliver(engine, rank, own, &other, error));
        if (rank != pgw_rank(engine))
            PGW_TRY(add_dictionaries(schema, entries, other, rank, error));
    }
    return PGW_OK;
}

/* A column that is empty in the leading rows is typed by its first value on each rank. */
static pgw_status take_type(pgw_interpreter *self, uint32_t feature, pgw_cell_type type,
                            pgw_error *error)
{
    pgw_reading *reading = &self->readings[feature];
    const char *name = pgw_schema_name(self->schema, feature);

    if (reading->type == PGW_CELLS_UNKNOWN)
        reading->type = (uint8_t)type;
    /* Booleans are numbers, and pgw_unite_categories sees to the text of a typed source. */
    if (reading->type == type ||
        (self->is_typed && !pgw_is_temporal(type) && !pgw_is_temporal(reading->type)))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "the values of column %s differ in type from rank to rank; settle it with "
                    "`categorical` or `ignore`",
                    pgw_quote(span_of(name ? name : "")).text);
}

static pgw_status pool_survey(pgw_engine *engine, pgw_interpreter *self, uint32_t target,
                              pgw_error *error)
{
    int64_t none[PGW_LOOKS + 1] = {0};
    int64_t *cells = none;

    if (self && pgw_reading_of(self, target)->type == PGW_CELLS_NAMES) {
        PGW_TRY(pgw_begin_survey(self, target, error));
        cells = (int64_t *)self->surveys[pgw_reading_of(self, target)->survey - 1].cells;
    }
    return pgw_allreduce(engine, cells, LENGTH_OF(none), PGW_REDUCE_SUM, what, error);
}

static pgw_status pool_types(pgw_engine *engine, pgw_interpreter *self, uint32_t features,
                             pgw_error *error)
{
    /* For each feature and the label: its type, if it has a survey, and if strings. */
    PGW_AUTO(pgw_free) int64_t(*found)[3] = NULL;

    PGW_TRY(pgw_alloc(engine, &found, features + 1, sizeof *found, what, error));
    for (uint32_t slot = 0; self && slot <= features; slot++) {
        found[slot][0] = self->readings[slot].type;
        found[slot][1] = self->readings[slot].survey != 0;
        found[slot][2] = self->readings[slot].has_strings;
    }
    PGW_TRY(
        pgw_allreduce(engine, *found, 3 * (features + UINT64_C(1)), PGW_REDUCE_MAX, what, error));
    for (uint32_t slot = 0; slot <= features; slot++) {
        if (self && slot < features)
            PGW_TRY(take_type(self, slot, (pgw_cell_type)found[slot][0], error));
        if (self)
            self->readings[slot].has_strings = found[slot][2];
        if (found[slot][1])
            PGW_TRY(pool_survey(engine, self, slot < features ? slot : PGW_LABEL, error));
    }
    return PGW_OK;
}

pgw_status pgw_pool_interpreters(pgw_engine *engine, pgw_interpreter *self, uint32_t features,
                                 pgw_error *error)
{
    int64_t sums[] = {self ? (int64_t)self->rows : 0, self ? (int64_t)self->dropped_rows : 0,
                      self && self->conventions.plus_labels};

    PGW_TRY(pgw_allreduce(engine, sums, LENGTH_OF(sums), PGW_REDUCE_SUM, "the rows read", error));
    if (self) {
        self->rows = (uint64_t)sums[0];
        self->dropped_rows = (uint64_t)sums[1];
        self->conventions.plus_labels = sums[2] > 0;
    }
    return features ? pool_types(engine, self, features, error) : PGW_OK;
}
