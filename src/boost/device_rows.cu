#include <pagewood/launch.cuh>
