/* The tables of the CUDA sources, in a build that has none: no engine then has a device. */
#include "backend/cuda/launches.h"

const pgw_row_launches pgw_cuda_rows = {0};
const pgw_search_launches pgw_cuda_search = {0};
