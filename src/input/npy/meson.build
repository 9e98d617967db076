engine_sources += files('fortran.c', 'header.c', 'npy.c')
