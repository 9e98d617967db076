/* The tables of the CUDA sources, in a build that has none: no engine then has a device. */
#include <pagewood/device.h>
