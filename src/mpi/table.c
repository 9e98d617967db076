#include <pagewood/mpi.h>

#include <limits.h>
#include <stdlib.h>

/* Some implementations count a reduction's bytes in an int too. */
#define COUNT_MAX (INT_MAX / sizeof(int64_t))

typedef struct mpi_table {
    pgw_collective table;
    MPI_Comm communicator;
} mpi_table;

static pgw_status check(int code, pgw_error *error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;

    if (code == MPI_SUCCESS)
        return PGW_OK;
    MPI_Error_string(code, text, &length);
    return PGW_FAIL(error, PGW_ERR_IO, "MPI has failed: %s", text);
}

static pgw_status allreduce(void *context, int64_t *values, uint64_t count, pgw_reduction reduction,
                            pgw_error *error)
{
    const mpi_table *self = context;
    MPI_Op operation = reduction == PGW_REDUCE_MIN ? MPI_MIN : MPI_MAX;
    bool sum = reduction == PGW_REDUCE_SUM; /* which must wrap around */

    return check(MPI_Allreduce(MPI_IN_PLACE, values, (int)count, sum ? MPI_UINT64_T : MPI_INT64_T,
                               sum ? MPI_SUM : operation, self->communicator),
                 error);
}

static pgw_status allgather(void *context, const void *own, uint64_t bytes, void *all,
                            pgw_error *error)
{
    const mpi_table *self = context;

    return check(
        MPI_Allgather(own, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, self->communicator),
        error);
}

static pgw_status fill(mpi_table *self, pgw_error *error)
{
    int rank;
    int size;

    PGW_TRY(check(MPI_Comm_rank(self->communicator, &rank), error));
    PGW_TRY(check(MPI_Comm_size(self->communicator, &size), error));
    self->table = (pgw_collective){(uint32_t)rank, (uint32_t)size, allreduce,
                                   allgather,      self,           .count_max = COUNT_MAX};
    return PGW_OK;
}

pgw_status pgw_mpi_open(MPI_Comm communicator, pgw_collective **table, pgw_error *error)
{
    int initialised = 0;
    MPI_Comm copy;

    *table = NULL;
    if (MPI_Initialized(&initialised) != MPI_SUCCESS || !initialised)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "MPI has not been initialised");
    PGW_TRY(check(MPI_Comm_dup(communicator, &copy), error));

    mpi_table *self = malloc(sizeof *self);

    if (!self) {
        MPI_Comm_free(&copy);
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a collective table");
    }
    self->communicator = copy;
    self->table.context = self;

    pgw_status status = fill(self, error);

    if (status == PGW_OK)
        *table = &self->table;
    else
        pgw_mpi_close(&self->table);
    return status;
}

void pgw_mpi_close(pgw_collective *table)
{
    if (!table)
        return;

    mpi_table *self = table->context;

    MPI_Comm_free(&self->communicator);
    free(self);
}
