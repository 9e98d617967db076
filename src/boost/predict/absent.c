/* The table of the CUDA source, in a build that has none: no engine then has a device. */
#include "predict/predict_kernels.h"

const pgw_predict_kernels pgw_cuda_predict = {0};
