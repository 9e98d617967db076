device_sources += files('arrays.cu', 'packing.cu', 'rows.cu', 'runtime.cu', 'tally.cu',
  'training.cu')
