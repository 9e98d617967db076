engine_sources += files('chunks.c', 'ranks.c', 'reader.c')
