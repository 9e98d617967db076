/* Tables of kernels, whose files are compiled once for each instruction set. */
#ifndef PGW_BOOST_MATH_ISA_H
#define PGW_BOOST_MATH_ISA_H

#define PGW_PASTE(prefix, isa) prefix##isa
#define PGW_PASTE_EXPANDED(prefix, isa) PGW_PASTE(prefix, isa)

/* The name of the version that is being compiled, and the address of that for a pgw_isa. */
#define PGW_FOR_ISA(prefix) PGW_PASTE_EXPANDED(prefix, PGW_ISA)
#ifdef __x86_64__
#define PGW_OF_ISA(prefix, isa)                                                                    \
    ((isa) == PGW_ISA_AVX512 ? &prefix##avx512                                                     \
     : (isa) == PGW_ISA_AVX2 ? &prefix##avx2                                                       \
                             : &prefix##plain)
#else
#define PGW_OF_ISA(prefix, isa) ((void)(isa), &prefix##plain)
#endif

#endif
