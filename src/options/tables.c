/* The options of the engine, of reading files and of building a cache. Zero is each one's default.
 */
#include <pagewood/files.h>
#include <pagewood/options.h>

/* clang-format off */
#define OPTION(owner, for_uses, of_type, key, shown, member, ...)                                  \
    {(key), PGW_OPTION_##of_type, (for_uses), offsetof(owner, member), (shown), .help = __VA_ARGS__}
#define ENGINE_OPTION(...) OPTION(pgw_engine_options, PGW_FOR_ENGINE, __VA_ARGS__)
#define FILE_OPTION(...) OPTION(pgw_file_options, PGW_FOR_READING, __VA_ARGS__)
#define BUILD_OPTION(...) OPTION(pgw_build_options, __VA_ARGS__)

static const pgw_option engine_options[] = {
    ENGINE_OPTION(SIZE, "memory", "SIZE", memory_bytes,
           "the budget, as in 512M or 1.5G (half of what is free)"),
    ENGINE_OPTION(COUNT, "threads", "N", threads,
           "threads that compute (one for each processor)", .least = 1, .most = 1024,
           .aliases = {"nthread", "n_jobs"}),
    ENGINE_OPTION(CHOICE, "io", "auto|uring|threads", io, "the I/O back end (auto)"),
    ENGINE_OPTION(CHOICE, "isa", "auto|plain|avx2|avx512", isa,
           "the instruction set (auto)"),
    {"device", PGW_OPTION_DEVICE, PGW_FOR_ENGINE, 0, "cpu|cuda[:N]",
     .help = "where to compute (cpu)"},
    ENGINE_OPTION(SIZE, "device_memory", "SIZE", device_memory_bytes,
           "the GPU's budget (half of what it has free)"),
    ENGINE_OPTION(TEXT, "scratch", "DIR", scratch_dir,
           "for temporary files (the cache, $TMPDIR or /var/tmp)"),
    ENGINE_OPTION(TEXT, "trace", "FILE", trace_path,
           "write what the engine does, for Perfetto to show"),
};

static const pgw_option file_options[] = {
    FILE_OPTION(CHOICE, "format", "auto|csv|libsvm|npy", format,
           "csv covers any delimited text (auto)"),
    FILE_OPTION(TEXT, "encoding", "NAME", encoding,
           "the text's encoding, as iconv names it (UTF-8)"),
    FILE_OPTION(LETTER, "delimiter", "CHAR", delimiter,
           "between fields: a character, tab or space (detected)"),
    FILE_OPTION(COUNT, "first_line", "N", first_line,
           "pass over the lines above this one (detected)", .least = 1, .most = UINT32_MAX),
    FILE_OPTION(CONSTANT, "header", NULL, header,
           "the first line names the columns (detected)", .least = PGW_HEADER_PRESENT),
    FILE_OPTION(CONSTANT, "no_header", NULL, header,
           "the first line is data", .least = PGW_HEADER_ABSENT),
    FILE_OPTION(TEXT, "label", "COL", label,
           "the label's column: a name, or a number from 0"),
    FILE_OPTION(TEXT, "weight", "COL", weight, "the column of row weights"),
    FILE_OPTION(TEXT, "qid", "COL", qid, "the column that names each row's query"),
    FILE_OPTION(TEXT, "label_lower_bound", "COL", label_lower_bound,
           "the column of a censored label's lower bound"),
    FILE_OPTION(TEXT, "label_upper_bound", "COL", label_upper_bound,
           "the column of its upper bound, which may be inf"),
    FILE_OPTION(TEXT, "base_margin", "COL", base_margin,
           "the column of margins that rows start from"),
    FILE_OPTION(LIST, "ignore", "COL,...", ignore, "columns to leave out"),
    FILE_OPTION(LIST, "categorical", "COL,...", categorical,
           "columns whose numbers are categories"),
    FILE_OPTION(TEXTS, "missing", "TOKEN", missing,
           "one more token that means missing; may be repeated"),
    FILE_OPTION(TEXTS, "not_missing", "TOKEN", not_missing,
           "a usual missing token, such as NA, that is a value"),
    FILE_OPTION(CHOICE, "decimal", "auto|point|comma", decimal,
           "the decimal mark, where 1,234 or 1.234 is unclear"),
    FILE_OPTION(CHOICE, "date_order", "auto|dmy|mdy|ymd", date_order,
           "day, month and year, where 01/02/03 is unclear"),
    FILE_OPTION(FLAG, "drop_unlabeled", NULL, drop_unlabeled,
           "skip rows without a label, rather than refuse them"),
};

static const pgw_option build_options[] = {
    BUILD_OPTION(PGW_FOR_BUILDING | PGW_FOR_CUTS, COUNT, "max_bin", "N", max_bin,
           "most bins of a numeric feature (256); for drop, the cuts to use (the cache's first)",
           .least = 2, .most = PGW_MAX_BIN_MAX),
    BUILD_OPTION(PGW_FOR_BUILDING, COUNT, "page_rows", "N", page_rows,
           "rows in a page (about 4M of values)", .least = 1, .most = PGW_PAGE_ROWS_MAX),
    BUILD_OPTION(PGW_FOR_KEEPING, FLAG, "no_raw", NULL, no_raw,
           "keep only the bins, not the raw values"),
    BUILD_OPTION(PGW_FOR_KEEPING, LIST, "disks", "DIR,...", disks,
           "directories on further disks, over which the pages are striped too"),
    BUILD_OPTION(PGW_FOR_KEEPING, FLAG, "force", NULL, force,
           "build though the cache is up to date or has appended rows; or append rows "
           "that it has already"),
};
/* clang-format on */

#define OPTION_AT(table, place) ((place) < sizeof(table) / sizeof *(table) ? &(table)[place] : NULL)

const pgw_option *pgw_engine_option(size_t place)
{
    return OPTION_AT(engine_options, place);
}

const pgw_option *pgw_file_option(size_t place)
{
    return OPTION_AT(file_options, place);
}

const pgw_option *pgw_build_option(size_t place)
{
    return OPTION_AT(build_options, place);
}
