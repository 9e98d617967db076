engine_sources += files('input.c')
foreach directory : ['arrays', 'columns', 'csv', 'libsvm', 'npy', 'reader', 'source']
  subdir(directory)
endforeach
