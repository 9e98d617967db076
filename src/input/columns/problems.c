#include "input/columns/problems.h"

#define REMEDIES "give the column to `categorical` if it holds names, or this text to `missing`"

const char *pgw_problem_text(pgw_problem problem)
{
    static const char *const texts[] = {
        [PGW_PROBLEM_NONE] = "is fine",
        [PGW_PROBLEM_NOT_NUMBER] = "is not a plain number like -1234.5; " REMEDIES,
        [PGW_PROBLEM_NOT_FINITE] = "is not finite as a 32-bit float; give it to `missing` if it "
                                   "stands for no value",
        [PGW_PROBLEM_NEW_NAME] = "is a new category",
        [PGW_PROBLEM_MANY_NAMES] =
            "is one category more than the limit of 16777216; `ignore` skips the column",
        [PGW_PROBLEM_NO_LABEL] = "is a missing label; `drop_unlabeled` skips such rows, and "
                                 "`not_missing` makes such a text a class",
        [PGW_PROBLEM_NEW_CLASS] = "is not one of the training set's classes; to skip such rows, "
                                  "give it to `missing` and use `drop_unlabeled`",
        [PGW_PROBLEM_BAD_WEIGHT] = "cannot be a weight, which takes a number from 0 up",
        [PGW_PROBLEM_BAD_MARGIN] = "cannot be a base margin, which takes a finite number",
        [PGW_PROBLEM_NOT_UTF8] =
            "is not UTF-8 text; name the file's encoding with `encoding`, such as windows-1252",
        [PGW_PROBLEM_NOT_TEXT] = "is not UTF-8 text, or has a NUL byte; `ignore` skips the column",
        [PGW_PROBLEM_BAD_QID] = "cannot name a query, which every row must have",
        [PGW_PROBLEM_NOT_BOOLEAN] =
            "is neither true nor false, as the column's other values are; " REMEDIES,
        [PGW_PROBLEM_NOT_DATE] =
            "is not a date, as the column's other values are or were in training; " REMEDIES,
        [PGW_PROBLEM_NOT_TIME] =
            "is not a time of day, as the column's other values are; " REMEDIES,
        [PGW_PROBLEM_NOT_DURATION] = "is not a duration such as 2 days 01:30:00, as the column's "
                                     "other values are or were in training; " REMEDIES,
        [PGW_PROBLEM_UNCLEAR_MARK] = "could be a fraction or have a thousands separator; name the "
                                     "decimal mark with `decimal` point or `decimal` comma",
        [PGW_PROBLEM_OTHER_MARK] =
            "does not have the decimal mark that the column is read with; name the right one with "
            "`decimal` point or `decimal` comma, or use `categorical`",
        [PGW_PROBLEM_UNCLEAR_ORDER] = "could be more than one date; name the order of day, month "
                                      "and year with `date_order` dmy, mdy or ymd",
        [PGW_PROBLEM_OTHER_ORDER] =
            "is not a date in the order that the column is read in; name the right one with "
            "`date_order` dmy, mdy or ymd, or use `categorical`",
    };

    return texts[problem];
}
