# The tests of the sketch and the trainer build their datasets with this too.
matrix_source = files('matrix.c')
shape_sources = files('shapes.c') + matrix_source

programs += {
  'pages-vector': files('test_vector.c'),
  'pages-kernels': files('test_kernels.c') + matrix_source,
  'pages-convert': files('test_convert.c', 'book.c') + shape_sources,
  'pages-layouts': files('test_layouts.c', 'book.c') + shape_sources,
  'pages-kinds': files('test_kinds.c') + shape_sources,
}
