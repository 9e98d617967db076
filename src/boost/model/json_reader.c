#include "model/json_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD_BYTES 64  /* for a number, true, false or null */
#define NESTING_MAX 64 /* bounds the stack that skipping takes */

static void fill_buffer(pgw_json *json, uint64_t offset)
{
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(json->fd, json->buffer, sizeof json->buffer, (off_t)offset));

    if (count < 0)
        json->read_error = errno;
    json->buffer_offset = offset;
    json->buffered = count < 0 ? 0 : (size_t)count;
}

static inline int byte_at(pgw_json *json, uint64_t offset)
{
    if (offset - json->buffer_offset >= json->buffered)
        fill_buffer(json, offset);
    return json->buffered ? json->buffer[offset - json->buffer_offset] : EOF;
}

/*
 * Decodes the escape at the reader's offset if it stands for ASCII. Any other can only be within a
 * string of the inner JSON, where it means the same.
 */
static void unescape(pgw_json *json)
{
    static const char letters[] = "\"\\nrt";
    int letter = byte_at(json, json->offset + 1);
    const char *found = letter > 0 ? strchr(letters, letter) : NULL;
    char digits[5] = "";

    if (found) {
        json->next = (unsigned char)"\"\\\n\r\t"[found - letters];
        json->width = 2;
    }
    for (uint32_t i = 0; letter == 'u' && i < 4; i++)
        digits[i] = (char)byte_at(json, json->offset + 2 + i);
    if (strspn(digits, "0123456789abcdefABCDEF") == 4 && strtol(digits, NULL, 16) < 0x80) {
        json->next = (int)strtol(digits, NULL, 16);
        json->width = 6;
    }
}

static inline void move_to(pgw_json *json, uint64_t offset)
{
    json->offset = offset;
    json->next = byte_at(json, offset);
    json->width = 1;
    if (json->in_string && json->next == '"')
        json->next = EOF;
    else if (json->in_string && json->next == '\\')
        unescape(json);
}

static inline void advance(pgw_json *json)
{
    move_to(json, json->offset + json->width);
}

static void skip_space(pgw_json *json)
{
    while (json->next == ' ' || json->next == '\n' || json->next == '\t' || json->next == '\r')
        advance(json);
}

static pgw_status read_failed(const pgw_json *json)
{
    return PGW_FAIL(json->error, PGW_ERR_IO, "cannot read %s: %s", json->path,
                    strerror(json->read_error));
}

void pgw_json_describe(const pgw_json *json, const char *format, ...)
{
    char cause[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    pgw_error_set(json->error, PGW_ERR_DAMAGED, "%s is damaged at byte %" PRIu64 ": %s", json->path,
                  json->offset, cause);
}

static pgw_status expected(const pgw_json *json, const char *what)
{
    if (json->read_error)
        return read_failed(json);
    if (json->next == EOF && !json->buffered)
        return PGW_JSON_FAIL(json, "the file ends too soon");
    return PGW_JSON_FAIL(json, "expected %s", what);
}

static pgw_status expect(pgw_json *json, char token)
{
    if (json->next != token)
        return expected(json, (char[]){'\'', token, '\'', '\0'});
    advance(json);
    skip_space(json);
    return PGW_OK;
}

pgw_status pgw_json_seek(pgw_json *json, uint64_t offset, bool in_string)
{
    json->in_string = in_string;
    move_to(json, offset);
    skip_space(json);
    return json->read_error ? read_failed(json) : PGW_OK;
}

pgw_status pgw_json_enter_string(pgw_json *json)
{
    if (json->next != '"')
        return expected(json, "a string");
    return pgw_json_seek(json, json->offset + 1, true);
}

pgw_status pgw_json_leave_string(pgw_json *json)
{
    PGW_TRY(pgw_json_seek(json, json->offset, false));
    return expect(json, '"');
}

pgw_status pgw_json_open(pgw_json *json, pgw_engine *engine, const char *path, pgw_error *error)
{
    static const char mark[3] = {'\xEF', '\xBB', '\xBF'}; /* of byte order, which editors add */

    *json = (pgw_json){.engine = engine, .path = path, .error = error};
    json->c_locale = pgw_c_locale();
    json->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (json->fd < 0) {
        json->read_error = errno;
        return read_failed(json);
    }
    fill_buffer(json, 0);

    bool has_mark = json->buffered >= sizeof mark && !memcmp(json->buffer, mark, sizeof mark);

    return pgw_json_seek(json, has_mark ? sizeof mark : 0, false);
}

void pgw_json_close(pgw_json *json)
{
    if (json->fd >= 0)
        close(json->fd);
    pgw_free(json->text);
}

pgw_status pgw_json_enter(pgw_json *json, char opener, pgw_json_list *list)
{
    *list = (pgw_json_list){.closer = opener == '[' ? ']' : '}'};
    return expect(json, opener);
}

bool pgw_json_more(pgw_json *json, pgw_json_list *list)
{
    if (list->count == 0 ? json->next == list->closer : json->next != ',')
        return false;
    if (list->count++) {
        advance(json);
        skip_space(json);
    }
    return true;
}

pgw_status pgw_json_leave(pgw_json *json, const pgw_json_list *list)
{
    return expect(json, list->closer);
}

/* Copies a string to json->text as the file has it, quotes and all. */
static pgw_status read_quoted(pgw_json *json, size_t *length)
{
    const size_t step = 256;
    bool escaped = false;
    bool closed = false;

    *length = 0;
    if (json->next != '"')
        return expected(json, "a string");
    for (; !closed; advance(json)) {
        if (json->next == EOF)
            return expected(json, "a string");
        /* Three parts in four stay untouched: they pay for the copies that Jansson makes. */
        if (*length % step == 0)
            PGW_TRY(pgw_grow(json->engine, &json->text, *length + step, 4, "a name in the model",
                             json->error));
        closed = *length > 0 && !escaped && json->next == '"';
        escaped = !escaped && json->next == '\\';
        json->text[(*length)++] = (char)json->next;
    }
    skip_space(json);
    return PGW_OK;
}

pgw_status pgw_json_string(pgw_json *json)
{
    json_error_t cause;
    json_t *string;
    size_t length;

    PGW_TRY(read_quoted(json, &length));
    errno = 0;
    string = json_loadb(json->text, length, JSON_DECODE_ANY, &cause);
    /* Without memory, Jansson reports bad syntax, or succeeds and leaves a byte out. */
    if (errno == ENOMEM) {
        json_decref(string);
        return PGW_FAIL(json->error, PGW_ERR_MEMORY, "the system has no memory to read %s",
                        json->path);
    }
    if (!string)
        return PGW_JSON_FAIL(json, "%s", cause.text);
    memcpy(json->text, json_string_value(string), json_string_length(string) + 1);
    json_decref(string);
    return PGW_OK;
}

pgw_status pgw_json_key(pgw_json *json)
{
    PGW_TRY(pgw_json_string(json));
    return expect(json, ':');
}

static bool in_word(int c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == '-' || c == '.' || c == '+' ||
           c == 'E';
}

static pgw_status read_word(pgw_json *json, char word[WORD_BYTES])
{
    size_t length = 0;

    for (; in_word(json->next) && length < WORD_BYTES - 1; advance(json))
        word[length++] = (char)json->next;
    word[length] = '\0';
    if (length == 0)
        return expected(json, "a value");
    skip_space(json);
    return PGW_OK;
}

static pgw_status read_number(pgw_json *json, char word[WORD_BYTES])
{
    if (json->next != '"')
        return read_word(json, word);
    advance(json);
    PGW_TRY(read_word(json, word));
    return expect(json, '"');
}

pgw_status pgw_json_integer(pgw_json *json, int32_t least, int32_t most, int32_t *value)
{
    char word[WORD_BYTES];
    char *end;

    PGW_TRY(read_number(json, word));
    /* JSON has one kind of number, so a tool may have written 1 as 1.0. */
    double number = strtod_l(word, &end, json->c_locale);

    if (*end || number < least || number > most || number != trunc(number))
        return PGW_JSON_FAIL(json, "%s is not an integer from %d to %d", word, least, most);
    *value = (int32_t)number;
    return PGW_OK;
}

pgw_status pgw_json_float(pgw_json *json, float *value)
{
    char word[WORD_BYTES];
    char *end;

    PGW_TRY(read_number(json, word));
    *value = strtof_l(word, &end, json->c_locale);
    if (*end || !isfinite(*value))
        return PGW_JSON_FAIL(json, "%s is not a finite float32", word);
    return PGW_OK;
}

pgw_status pgw_json_hash(pgw_json *json, uint64_t *hash)
{
    char *end;

    PGW_TRY(pgw_json_string(json));
    *hash = strtoull(json->text, &end, 16);
    return *end ? PGW_JSON_FAIL(json, "\"%s\" is not a hash", json->text) : PGW_OK;
}

static pgw_status skip_value(pgw_json *json, int nesting)
{
    char word[WORD_BYTES];
    pgw_json_list list;
    size_t length;

    if (json->next == '"')
        return read_quoted(json, &length);
    if (json->next != '[' && json->next != '{')
        return read_word(json, word);
    if (nesting == NESTING_MAX)
        return PGW_JSON_FAIL(json, "values are nested too deeply");
    if (json->next == '{')
        PGW_TRY(pgw_progress(json->engine, "reading the model", json->offset, 0, json->error));
    PGW_TRY(pgw_json_enter(json, (char)json->next, &list));
    while (pgw_json_more(json, &list)) {
        if (list.closer == '}')
            PGW_TRY(pgw_json_key(json));
        PGW_TRY(skip_value(json, nesting + 1));
    }
    return pgw_json_leave(json, &list);
}

pgw_status pgw_json_skip(pgw_json *json)
{
    return skip_value(json, 0);
}
