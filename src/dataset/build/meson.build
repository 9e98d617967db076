engine_sources += files('build.c', 'categories.c', 'files.c', 'groups.c', 'ingest.c', 'intake.c',
  'joint.c', 'names.c', 'origins.c', 'page_writer.c', 'pull.c', 'push.c', 'replay.c', 'review.c',
  'settings.c', 'shortage.c', 'writer.c')
