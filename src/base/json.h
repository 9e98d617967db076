/* JSON's strings, for the model file, the trace and the command. Their structure is their own. */
#ifndef PGW_BASE_JSON_H
#define PGW_BASE_JSON_H

#include "base/common.h"

#define PGW_JSON_ESCAPE_BYTES 8

/* What stands for `byte` between a string's quotes: itself, or an escape. It may be `room`. */
const char *pgw_json_escape(char byte, char room[PGW_JSON_ESCAPE_BYTES]);

#endif
