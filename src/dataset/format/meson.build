engine_sources += files('archive.c', 'change.c', 'history_section.c', 'index.c', 'manifest.c',
  'open.c', 'share.c')
