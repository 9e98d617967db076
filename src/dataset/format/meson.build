engine_sources += files('archive.c', 'change.c', 'index.c', 'manifest.c', 'open.c', 'share.c')
