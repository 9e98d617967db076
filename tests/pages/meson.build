# The tests of the sketch and the trainer build their datasets with this too.
matrix_source = files('matrix.c')

programs += {
  'pages-vector': files('test_vector.c'),
  'pages-kernels': files('test_kernels.c') + matrix_source,
}
