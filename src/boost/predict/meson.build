boost_sources += files('device.c', 'evaluate.c', 'forest.c', 'matching.c', 'predict.c')
boost_device_sources += files('predict_kernels.cu')
