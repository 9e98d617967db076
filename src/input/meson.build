engine_sources += files('byte_stream.c')
engine_sources += files('chunks.c', 'input.c', 'number.cpp', 'places.c', 'reader.c',
  'reader_ranks.c', 'shards.c', 'source.c', 'text.c')
foreach directory : ['arrays', 'columns', 'csv', 'libsvm', 'npy']
  subdir(directory)
endforeach
