device_sources += files('runtime.cu', 'training.cu')
