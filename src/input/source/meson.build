engine_sources += files('byte_stream.c', 'number.cpp', 'places.c', 'shards.c', 'source.c', 'text.c')
