engine_sources += files('chunks.c', 'reader.c')
