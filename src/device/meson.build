device_sources += files('runtime.cu', 'training.cu')
device_sources += files('packing.cu', 'tally.cu')
