/* A collective table over MPI. This alone needs libpagewood-mpi, and is not in pagewood.h. */
#ifndef PAGEWOOD_MPI_H
#define PAGEWOOD_MPI_H

#include <mpi.h>
#include <pagewood/ranks.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Makes a table for pgw_engine_options.collective. It has a copy of the communicator, so its
 * messages never meet the caller's, and serves one engine at a time. MPI must be initialised, with
 * MPI_THREAD_FUNNELED if only the main thread uses the engine, and else MPI_THREAD_SERIALIZED.
 */
PGW_API PGW_CHECKED pgw_status pgw_mpi_open(MPI_Comm communicator, pgw_collective **table,
                                            pgw_error *error);

/* Comes after the engine's last use, and before MPI_Finalize. Both calls are collective. */
PGW_API void pgw_mpi_close(pgw_collective *table);

#ifdef __cplusplus
}
#endif

#endif
