#include "pages/vector.h"

pgw_kernels pgw_kernels_for(pgw_isa isa)
{
    return (pgw_kernels){PGW_OF_ISA(pgw_binning_, isa), PGW_OF_ISA(pgw_training_, isa)};
}
