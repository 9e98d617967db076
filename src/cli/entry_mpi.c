/* The pagewood-mpi program: the same commands, on every rank of an MPI job. */
#include "cli.h"

#include <pagewood/mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    pgw_collective *ranks;
    pgw_error error;
    int threading;

    restart_with_own_settings(argv);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    if (pgw_mpi_open(MPI_COMM_WORLD, &ranks, &error) != PGW_OK) {
        console_report("error", error.message);
        return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }

    int status = cli_main(argc, argv, (cli_files){pgw_ingest, pgw_append}, ranks);

    /* The launcher may end the others as soon as one rank has exited with a failure. */
    fflush(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    pgw_mpi_close(ranks);
    MPI_Finalize();
    return status;
}
