programs += {'sketch': files('test_sketch.c', 'oracle.c') + matrix_source}
