/* The device's kernels for training, in one table. */
#include "device/fetch.cuh"
#include "device/histogram.cuh"
#include "device/partition.cuh"
#include "device/row_order.cuh"

const pgw_training_launches pgw_cuda_training = {partition, fetch, sort, sum_stripes, sum_listed};
