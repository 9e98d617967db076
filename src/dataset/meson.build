engine_sources += files('build.c', 'categories.c', 'dataset.c', 'engine.c', 'iter.c', 'manifest.c',
  'page.c', 'writer.c', 'writer_rows.c')
