boost_sources += files('checksum.c', 'importance.c', 'json_reader.c', 'load.c', 'load_trees.c',
  'model.c', 'record.c', 'save.c', 'save_features.c')
