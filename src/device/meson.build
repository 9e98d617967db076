device_sources += files('arrays.cu', 'packing.cu', 'runtime.cu', 'staging.cu', 'tally.cu',
  'training.cu')
