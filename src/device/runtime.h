/* The CUDA runtime, as the pager's device table. */
#ifndef PGW_DEVICE_RUNTIME_H
#define PGW_DEVICE_RUNTIME_H

#include "pager/device_table.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In a build without CUDA its `open` fails, so nothing else of this folder is ever reached. */
extern const pgw_device_table pgw_cuda_runtime;

#ifdef __cplusplus
}
#endif

#endif
