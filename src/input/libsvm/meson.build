engine_sources += files('detect.c', 'libsvm.c')
