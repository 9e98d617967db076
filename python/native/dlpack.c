/* Arrays on a device, in and out through DLPack's capsules. The structs are its ABI, version 1. */
#include "native.h"

#define DL_CUDA 2
#define DL_READ_ONLY 1

typedef struct dl_tensor {
    void *data;
    int32_t device_type;
    int32_t device_number;
    int32_t dimensions;
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL: compact, by row */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_managed {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_managed *self);
} dl_managed;

typedef struct dl_versioned {
    uint32_t major;
    uint32_t minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* One of the two forms is handed out. The context of each is the whole. */
typedef struct exported {
    dl_managed plain;
    dl_versioned versioned;
    int64_t shape[2];
    int64_t strides[2];
    PyObject *owner;
} exported;

static const char plain_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

/* A consumer may do this on any thread, and after the interpreter has ended. */
static void release(exported *self)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();

        Py_DECREF(self->owner);
        PyGILState_Release(state);
    }
    free(self);
}

static void delete_plain(dl_managed *self)
{
    release(self->context);
}

static void delete_versioned(dl_versioned *self)
{
    release(self->context);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_unused(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, plain_name))
        delete_plain(PyCapsule_GetPointer(capsule, plain_name));
    else if (PyCapsule_IsValid(capsule, versioned_name))
        delete_versioned(PyCapsule_GetPointer(capsule, versioned_name));
}

FUNCTION(dlpack_export)
{
    PyObject *owner;
    dl_tensor tensor = {.device_type = DL_CUDA, .lanes = 1};
    long long rows, columns;
    int versioned;

    if (!PyArg_ParseTuple(args, "OO&ibbi(LL)p", &owner, as_address, &tensor.data,
                          &tensor.device_number, &tensor.code, &tensor.bits, &tensor.dimensions,
                          &rows, &columns, &versioned))
        return NULL;

    exported *self = malloc(sizeof *self);

    if (!self)
        return PyErr_NoMemory();
    tensor.shape = self->shape;
    tensor.strides = self->strides;
    *self = (exported){{tensor, self, delete_plain},
                       {1, 0, self, delete_versioned, DL_READ_ONLY, tensor},
                       {rows, columns},
                       {columns, 1},
                       Py_NewRef(owner)};

    PyObject *capsule = versioned ? PyCapsule_New(&self->versioned, versioned_name, destroy_unused)
                                  : PyCapsule_New(&self->plain, plain_name, destroy_unused);

    if (!capsule)
        release(self);
    return capsule;
}

static PyObject *number_list(const int64_t *numbers, int32_t count)
{
    PyObject *list = PyList_New(0);

    for (int32_t i = 0; list && numbers && i < count; i++)
        append(&list, PyLong_FromLongLong(numbers[i]));
    return list;
}

/* The tensor is only looked at, so it stays the capsule's, which the caller keeps. */
FUNCTION(dlpack_describe)
{
    PyObject *capsule;
    const dl_tensor *tensor;

    if (!PyArg_ParseTuple(args, "O", &capsule))
        return NULL;
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        const dl_versioned *given = PyCapsule_GetPointer(capsule, versioned_name);

        if (given->major != 1)
            return PyErr_Format(PyExc_BufferError, "the array has DLPack %u, not 1", given->major);
        tensor = &given->tensor;
    } else if (!(tensor = PyCapsule_GetPointer(capsule, plain_name))) {
        return NULL;
    }
    return Py_BuildValue(
        "K(iii)NN", (unsigned long long)(uintptr_t)tensor->data + tensor->byte_offset, tensor->code,
        tensor->bits, tensor->lanes, number_list(tensor->shape, tensor->dimensions),
        number_list(tensor->strides, tensor->dimensions));
}

PyMethodDef dlpack_methods[] = {METHOD(dlpack_export), METHOD(dlpack_describe), {0}};
