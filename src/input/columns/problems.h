/* What can be wrong with one value. The reader adds where it stood. */
#ifndef PGW_INPUT_COLUMNS_PROBLEMS_H
#define PGW_INPUT_COLUMNS_PROBLEMS_H

typedef enum pgw_problem {
    PGW_PROBLEM_NONE,
    PGW_PROBLEM_NEW_NAME, /* no fault: see pgw_add_name */
    PGW_PROBLEM_MANY_NAMES,
    PGW_PROBLEM_NOT_NUMBER,
    PGW_PROBLEM_NOT_FINITE,
    PGW_PROBLEM_NO_LABEL,
    PGW_PROBLEM_NEW_CLASS,
    PGW_PROBLEM_BAD_WEIGHT,
    PGW_PROBLEM_BAD_MARGIN,
    PGW_PROBLEM_BAD_QID,
    PGW_PROBLEM_NOT_UTF8, /* in a file, whose encoding can be named */
    PGW_PROBLEM_NOT_TEXT,
    PGW_PROBLEM_NOT_BOOLEAN,
    PGW_PROBLEM_NOT_DATE,
    PGW_PROBLEM_NOT_TIME,
    PGW_PROBLEM_NOT_DURATION,
    PGW_PROBLEM_UNCLEAR_MARK,
    PGW_PROBLEM_OTHER_MARK,
    PGW_PROBLEM_UNCLEAR_ORDER,
    PGW_PROBLEM_OTHER_ORDER,
} pgw_problem;

/* The rest of a sentence that begins with the value. */
const char *pgw_problem_text(pgw_problem problem);

#endif
