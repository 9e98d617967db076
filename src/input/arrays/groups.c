#include "input/arrays/groups.h"

#include <math.h>

static pgw_status check_sizes(const pgw_grouping *groups, const pgw_fields *fields,
                              pgw_error *error)
{
    bool passed = pgw_range_is_within(fields->ranges[PGW_ROLE_GROUP], 0, 0x1p62F);
    uint64_t covered = groups->rows_left;

    for (uint64_t i = 0; i < fields->counts[PGW_ROLE_GROUP]; i++) {
        uint64_t size = pgw_integer_at(fields->values[PGW_ROLE_GROUP].rows, i);

        if (!passed && size > INT64_MAX)
            return PGW_FAIL_BATCH(error, fields->number, ": group %" PRIu64 " has a negative size",
                                  i);
        if (size && covered >= fields->rows)
            return PGW_FAIL_BATCH(error, fields->number,
                                  ": group %" PRIu64 " would start at row %" PRIu64
                                  ", and the batch has %" PRIu64 " rows",
                                  i, covered, fields->rows);
        covered += size;
    }
    if (covered < fields->rows)
        return PGW_FAIL_BATCH(error, fields->number,
                              ": the groups cover %" PRIu64 " of its %" PRIu64 " rows", covered,
                              fields->rows);
    return PGW_OK;
}

static uint64_t count_new_qids(const pgw_grouping *groups, const pgw_fields *fields)
{
    uint64_t started = groups->started;
    uint64_t last = groups->qid;

    for (uint64_t i = 0; i < fields->counts[PGW_ROLE_QID]; i++) {
        uint64_t qid = pgw_integer_at(fields->values[PGW_ROLE_QID].rows, i);

        started += started == 0 || qid != last;
        last = qid;
    }
    return started - groups->started;
}

pgw_status pgw_grouping_begin(pgw_grouping *groups, const pgw_fields *fields, pgw_error *error)
{
    uint64_t starting = fields->counts[PGW_ROLE_GROUP];

    groups->next = groups->next_run = 0;
    if (pgw_fields_have(fields, PGW_ROLE_GROUP))
        PGW_TRY(check_sizes(groups, fields, error));
    else if (!pgw_fields_have(fields, PGW_ROLE_GROUP_WEIGHT))
        return PGW_OK;
    else if (pgw_fields_have(fields, PGW_ROLE_QID))
        starting = count_new_qids(groups, fields);
    else if (fields->rows)
        return PGW_FAIL_BATCH(error, fields->number,
                              ": the field \"group_weight\" needs \"group\" or \"qid\"");
    return pgw_fields_check_count(fields, PGW_ROLE_GROUP_WEIGHT, starting,
                                  "groups that start in the batch", error);
}

static void start_group(pgw_grouping *groups, const pgw_fields *fields, uint64_t qid)
{
    if (pgw_fields_have(fields, PGW_ROLE_GROUP_WEIGHT))
        pgw_array_to_floats(
            pgw_array_from(fields->values[PGW_ROLE_GROUP_WEIGHT].rows, groups->next), 1, NULL,
            &groups->weight, 1);
    groups->weight += 0.0F; /* -0 becomes 0 */
    groups->qid = qid;
    groups->batch = fields->number;
    groups->started++;
    groups->next++;
}

static void follow_sizes(pgw_grouping *groups, const pgw_fields *fields)
{
    pgw_array sizes = fields->values[PGW_ROLE_GROUP].rows;

    if (groups->rows_left == 0) {
        while (pgw_integer_at(sizes, groups->next) == 0)
            groups->next++;
        groups->by_size = true;
        groups->rows_left = pgw_integer_at(sizes, groups->next);
        start_group(groups, fields, groups->first_id + groups->started);
    }
    groups->rows_left--;
}

static void follow_qids(pgw_grouping *groups, const pgw_fields *fields, uint64_t at)
{
    uint64_t qid = pgw_integer_at(fields->values[PGW_ROLE_QID].rows, at);

    if (groups->started == 0 || qid != groups->qid)
        start_group(groups, fields, qid);
}

static void follow_runs(pgw_grouping *groups, const pgw_fields *fields, uint64_t row)
{
    if (groups->next_run < fields->counts[PGW_ROLE_QID] &&
        pgw_integer_at(fields->run_starts, groups->next_run) == row)
        follow_qids(groups, fields, groups->next_run++);
}

void pgw_grouping_expand(pgw_grouping *groups, const pgw_fields *fields, uint64_t first,
                         size_t rows, uint64_t *qids, float *weights)
{
    for (size_t i = 0; i < rows; i++) {
        if (pgw_fields_have(fields, PGW_ROLE_GROUP))
            follow_sizes(groups, fields);
        else if (fields->run_starts.bytes)
            follow_runs(groups, fields, first + i);
        else
            follow_qids(groups, fields, first + i);
        qids[i] = groups->qid;
        if (pgw_fields_have(fields, PGW_ROLE_GROUP_WEIGHT))
            weights[i] = groups->weight;
    }
}

pgw_range pgw_range_of_group_weights(const pgw_fields *fields)
{
    /* An empty group's weight goes to no row. */
    if (pgw_fields_have(fields, PGW_ROLE_GROUP) &&
        !pgw_range_is_within(fields->ranges[PGW_ROLE_GROUP], 1, INFINITY))
        return (pgw_range){0};
    return fields->ranges[PGW_ROLE_GROUP_WEIGHT];
}

pgw_status pgw_grouping_end(const pgw_grouping *groups, pgw_error *error)
{
    if (groups->rows_left == 0)
        return PGW_OK;
    return PGW_FAIL_BATCH(error, groups->batch,
                          ": its last group lacks %" PRIu64 " rows when the data ends",
                          groups->rows_left);
}
