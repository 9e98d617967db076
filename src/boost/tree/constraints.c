#include "tree/constraints.h"

#include <pagewood/plumbing.h>
#include <pagewood/view.h>

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

/* One option, while it is read. */
typedef struct reader {
    const char *option;
    const char *example;
    const pgw_info *table; /* NULL: every feature is PGW_NONE */
    uint32_t *listed;      /* a view's features, if positions count among those; or NULL */
    uint32_t positions;
    pgw_error *error;
} reader;

static pgw_status refuse_syntax(const reader *self)
{
    return PGW_FAIL(self->error, PGW_ERR_ARGUMENT, "`%s` must be like %s", self->option,
                    self->example);
}

/* Without the spaces around it. A `number` becomes an integer, if that is all it is. */
static json_t *word_to_json(const char *begin, const char *end, bool number)
{
    char *after;

    while (begin < end && isspace((unsigned char)*begin))
        begin++;
    while (begin < end && isspace((unsigned char)end[-1]))
        end--;

    long value = strtol(begin, &after, 10);

    return number && begin < end && after == end
               ? json_integer(value)
               : json_stringn_nocheck(begin, (size_t)(end - begin));
}

/* "a,b" as ["a", "b"], and "a=1,b=0" as [["a", 1], ["b", 0]]. A last comma does no harm. */
static json_t *words_to_json(const char *begin, const char *end, bool pairs)
{
    json_t *words = json_array();

    for (const char *comma; begin < end; begin = comma + 1) {
        comma = memchr(begin, ',', (size_t)(end - begin));
        comma = comma ? comma : end;

        const char *equals = pairs ? memrchr(begin, '=', (size_t)(comma - begin)) : NULL;
        json_t *word = word_to_json(equals ? equals + 1 : begin, comma, pairs);

        if (equals)
            word = json_pack("[oo]", word_to_json(begin, equals, false), word);
        if (json_array_append_new(words, word) != 0) {
            json_decref(words);
            return NULL;
        }
    }
    return words;
}

/* A name goes before a position that is spelled like it, unless JSON says which is meant. */
static pgw_status find_feature(const reader *self, const json_t *word, uint32_t *feature)
{
    const char *name = json_string_value(word);
    json_int_t position = json_integer_value(word);
    char *after = NULL;

    if (!name && !json_is_integer(word))
        return refuse_syntax(self);
    *feature = name && self->table ? pgw_schema_find(self->table->schema, name) : PGW_NONE;
    if (!self->table || *feature != PGW_NONE)
        return PGW_OK;
    if (name)
        position = strtol(name, &after, 10);
    if (name && (after == name || *after))
        return PGW_FAIL(self->error, PGW_ERR_INPUT, "`%s` names \"%s\", which is not a feature",
                        self->option, name);
    if (position < 0 || position >= self->positions)
        return PGW_FAIL(self->error, PGW_ERR_INPUT,
                        "`%s` has position %lld, but the features are 0 to %u", self->option,
                        (long long)position, self->positions - 1);
    *feature = self->listed ? self->listed[position] : (uint32_t)position;
    return PGW_OK;
}

/* Takes over `word`. */
static pgw_status set_direction(const reader *self, json_t *word, const json_t *value,
                                int8_t *directions)
{
    json_auto_t *own = word;
    double direction = json_number_value(value);
    uint32_t feature;

    if (!json_is_number(value) || (direction != 0 && fabs(direction) != 1))
        return refuse_syntax(self);
    PGW_TRY(find_feature(self, own, &feature));
    if (feature == PGW_NONE || direction == 0)
        return PGW_OK;

    const char *name = pgw_schema_name(self->table->schema, feature);

    if (pgw_schema_is_categorical(self->table->schema, feature))
        return PGW_FAIL(self->error, PGW_ERR_INPUT,
                        "`%s` gives a direction to feature %u%s%s, whose categories have no order",
                        self->option, feature, name ? ", " : "", name ? name : "");
    if (directions[feature] == -direction)
        return PGW_FAIL(self->error, PGW_ERR_INPUT, "`%s` gives feature %u both directions",
                        self->option, feature);
    directions[feature] = (int8_t)direction;
    return PGW_OK;
}

static pgw_status read_directions(const reader *self, const char *text, int8_t *directions)
{
    size_t length = strlen(text);
    bool tuple = length > 1 && text[0] == '(' && text[length - 1] == ')'; /* as XGBoost prints */
    json_auto_t *all = *text == '[' || *text == '{'
                           ? json_loads(text, JSON_REJECT_DUPLICATES, NULL)
                           : words_to_json(text + tuple, text + length - tuple, true);
    const char *name;
    json_t *item;
    size_t at;

    if (!all)
        return refuse_syntax(self);
    json_object_foreach(all, name, item)
        PGW_TRY(set_direction(self, json_string(name), item, directions));
    json_array_foreach(all, at, item)
    {
        bool pair = json_array_size(item) == 2;

        PGW_TRY(set_direction(
            self, pair ? json_incref(json_array_get(item, 0)) : json_integer((json_int_t)at),
            pair ? json_array_get(item, 1) : item, directions));
    }
    return PGW_OK;
}

static json_t *lists_to_json(const char *text)
{
    if (*text == '[')
        return json_loads(text, 0, NULL);

    json_t *lists = json_array();

    for (const char *end; *text; text = end + (*end == ';')) {
        end = strchrnul(text, ';');
        if (json_array_append_new(lists, words_to_json(text, end, false)) != 0) {
            json_decref(lists);
            return NULL;
        }
    }
    return lists;
}

static pgw_status read_lists(const reader *self, const char *text, pgw_list_set *lists)
{
    json_auto_t *all = lists_to_json(text);
    json_t *list, *word;
    size_t at, place;
    uint32_t count = 0;

    if (!all)
        return refuse_syntax(self);
    /* No list at all constrains nothing, as if one held every feature. */
    for (uint32_t i = 0; json_array_size(all) == 0 && self->table && i < self->table->features; i++)
        lists[i].words[0] = 1;
    json_array_foreach(all, at, list)
    {
        bool counts = json_array_size(list) > 1; /* one feature may always follow itself */

        if (!json_is_array(list))
            return refuse_syntax(self);
        if (counts && count == PGW_LISTS_MAX)
            return PGW_FAIL(self->error, PGW_ERR_ARGUMENT,
                            "`%s` has more than the limit of %d lists of several features",
                            self->option, PGW_LISTS_MAX);
        json_array_foreach(list, place, word)
        {
            uint32_t feature;

            PGW_TRY(find_feature(self, word, &feature));
            if (counts && feature != PGW_NONE)
                lists[feature].words[count / 64] |= UINT64_C(1) << count % 64;
        }
        count += counts;
    }
    return PGW_OK;
}

/* Positions are those that the model will have; see numbering.h. */
static pgw_status list_positions(reader *self)
{
    const pgw_info *table = self->table;

    self->positions = table->features;
    if (!table->selected_features || !pgw_schema_name(table->schema, 0))
        return PGW_OK;
    PGW_TRY(pgw_alloc(table->engine, &self->listed, table->selected_feature_count, sizeof(uint32_t),
                      "constraints", self->error));
    self->positions = 0;
    for (uint32_t feature = 0; feature < table->features; feature++)
        if (table->selected_features[feature])
            self->listed[self->positions++] = feature;
    return PGW_OK;
}

pgw_status pgw_read_constraints(const pgw_train_options *options, const pgw_info *table,
                                int8_t *directions, pgw_list_set *lists, pgw_error *error)
{
    reader self = {"monotone_constraints", "age=1,price=-1 or [1, 0, -1]", table, .error = error};
    pgw_status status = PGW_OK;

    if (table && (directions || lists))
        PGW_TRY(list_positions(&self));
    if (options->monotone_constraints)
        status = read_directions(&self, options->monotone_constraints, directions);
    self.option = "interaction_constraints";
    self.example = "a,b;c,d or [[0, 1], [2, 3]]";
    if (status == PGW_OK && options->interaction_constraints)
        status = read_lists(&self, options->interaction_constraints, lists);
    pgw_free(self.listed);
    return status;
}

pgw_node_limits pgw_root_limits(void)
{
    pgw_node_limits limits = {{-INFINITY, INFINITY}, .feature = PGW_NONE};

    memset(&limits.lists, 0xff, sizeof limits.lists);
    return limits;
}

pgw_node_limits pgw_child_limits(const pgw_split_rules *rules, const pgw_node_limits *parent,
                                 pgw_pair total, const pgw_candidate *split, bool right)
{
    pgw_node_limits child = *parent;

    child.row_hess = pgw_mean_hess(rules, parent, total);
    child.feature = split->feature;
    for (uint32_t i = 0; rules->lists && i < PGW_LISTS_MAX / 64; i++)
        child.lists.words[i] &= rules->lists[split->feature].words[i];
    /* A split of the missing values from all others puts no two values in order. */
    if (!rules->directions || !rules->directions[split->feature] || split->bin == 0)
        return child;

    double middle =
        (pgw_node_weight(rules, parent->weights, split->left) +
         pgw_node_weight(rules, parent->weights, pgw_pair_subtract(total, split->left))) /
        2;

    if (right == (rules->directions[split->feature] > 0))
        child.weights.lower = middle;
    else
        child.weights.upper = middle;
    return child;
}
