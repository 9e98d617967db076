#include "pages/vector.h"

pgw_kernels pgw_kernels_for(pgw_isa isa)
{
    switch (isa) {
#ifdef __x86_64__
    case PGW_ISA_AVX512:
        return (pgw_kernels){&pgw_binning_avx512, &pgw_training_avx512};
    case PGW_ISA_AVX2:
        return (pgw_kernels){&pgw_binning_avx2, &pgw_training_avx2};
#endif
    default:
        return (pgw_kernels){&pgw_binning_plain, &pgw_training_plain};
    }
}
