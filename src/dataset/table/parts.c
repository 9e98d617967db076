#include "dataset/table/parts.h"

const char *const pgw_part_names[PGW_PARTS] = {
    [PGW_PART_SPARSE] = "sparse",
    [PGW_PART_GHIST] = "ghist",
    [PGW_PART_COLUMNS] = "columns",
    [PGW_PART_ELLPACK] = "ellpack",
    [PGW_PART_LABEL] = "label",
    [PGW_PART_WEIGHT] = "weight",
    [PGW_PART_BASE_MARGIN] = "base_margin",
    [PGW_PART_LOWER_BOUND] = "label_lower_bound",
    [PGW_PART_UPPER_BOUND] = "label_upper_bound",
    [PGW_PART_QID] = "qid",
    [PGW_PART_FEATURE_WEIGHTS] = "feature_weights",
    [PGW_PART_TABLE] = "table",
    [PGW_PART_SCHEMA] = "schema",
    [PGW_PART_CUTS] = "cuts",
    [PGW_PART_HITS] = "hits",
};

const pgw_part pgw_part_order[PGW_PARTS] = {
    PGW_PART_TABLE,       PGW_PART_SCHEMA,      PGW_PART_FEATURE_WEIGHTS,
    PGW_PART_SPARSE,      PGW_PART_LABEL,       PGW_PART_WEIGHT,
    PGW_PART_BASE_MARGIN, PGW_PART_LOWER_BOUND, PGW_PART_UPPER_BOUND,
    PGW_PART_QID,         PGW_PART_CUTS,        PGW_PART_GHIST,
    PGW_PART_COLUMNS,     PGW_PART_ELLPACK,     PGW_PART_HITS,
};
