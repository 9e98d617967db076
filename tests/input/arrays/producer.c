#include "input/arrays/producer.h"

#include <errno.h>
#include <string.h>

static void release_schema(struct ArrowSchema *schema)
{
    ((producer *)schema->private_data)->unreleased--;
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    ((producer *)array->private_data)->unreleased--;
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    ((producer *)stream->private_data)->unreleased--;
    stream->release = NULL;
}

static void fill_node(node *made, const column *from, int64_t length)
{
    int64_t buffers = 2;

    *made = (node){.buffers = {from->validity, from->data}};
    for (; buffers < 5 && from->more[buffers - 2]; buffers++)
        made->buffers[buffers] = from->more[buffers - 2];
    made->schema = (struct ArrowSchema){.format = from->format, .name = from->name};
    made->array = (struct ArrowArray){.length = from->length ? from->length : length,
                                      .null_count = -1,
                                      .offset = from->offset,
                                      .n_buffers = strcmp(from->format, "n") ? buffers : 0,
                                      .buffers = made->buffers};
}

static int64_t fill_columns(producer *self, const record *from)
{
    int64_t count = 0;

    for (; count < COLUMNS_MAX && from->columns[count].format; count++) {
        node *made = &self->columns[count];
        node *dictionary = &self->dictionaries[count];

        fill_node(made, &from->columns[count], from->offset + from->rows);
        if (from->columns[count].dictionary) {
            fill_node(dictionary, from->columns[count].dictionary, 0);
            made->schema.dictionary = &dictionary->schema;
            made->array.dictionary = &dictionary->array;
        }
        self->schemas[count] = &made->schema;
        self->arrays[count] = &made->array;
    }
    return count;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    producer *self = stream->private_data;

    if (++self->calls == self->fail_at)
        return EIO;
    *schema = (struct ArrowSchema){.format = "+s",
                                   .n_children = fill_columns(self, &self->records[0]),
                                   .children = self->schemas,
                                   .release = release_schema,
                                   .private_data = self};
    self->unreleased++;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
    producer *self = stream->private_data;
    record *next = &self->records[self->calls - 1];

    if (++self->calls == self->fail_at)
        return EIO;
    *array = (struct ArrowArray){0};
    if (next == self->records + RECORDS_MAX || !next->columns[0].format)
        return 0;
    *array = (struct ArrowArray){.length = next->rows,
                                 .null_count = -1,
                                 .offset = next->offset,
                                 .n_buffers = 1,
                                 .n_children = fill_columns(self, next),
                                 .buffers = &next->validity,
                                 .children = self->arrays,
                                 .release = release_array,
                                 .private_data = self};
    self->unreleased++;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((producer *)stream->private_data)->failure;
}

struct ArrowArrayStream stream_of(producer *self)
{
    self->calls = 0;
    self->unreleased++;
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, self};
}
