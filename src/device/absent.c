/* The tables of this folder's CUDA sources, in a build that has no CUDA. */
#include "device/arrays.h"
#include "device/packing.h"
#include "device/runtime.h"
#include "device/staging.h"
#include "device/tally.h"
#include "device/training.h"

static pgw_status refuse(pgw_device_info *info, uint64_t *free_bytes, void **heap, pgw_error *error)
{
    (void)info, (void)free_bytes, (void)heap;
    return PGW_FAIL(error, PGW_ERR_DEVICE,
                    "cannot use a GPU: this Pagewood was built without CUDA");
}

static uint32_t count(void)
{
    return 0;
}

static uint32_t locate(const void *pointer)
{
    (void)pointer;
    return PGW_NONE;
}

const pgw_device_table pgw_cuda_runtime = {.open = refuse, .count = count, .locate = locate};
const pgw_training_launches pgw_cuda_training = {0};
const pgw_packing_table pgw_cuda_packing = {0};
const pgw_tally_table pgw_cuda_tally = {0};
const pgw_array_kernels pgw_cuda_arrays = {0};
const pgw_staging_kernels pgw_cuda_staging = {0};
