device_sources += files('runtime.cu')
