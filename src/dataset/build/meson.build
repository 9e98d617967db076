engine_sources += files('categories.c', 'groups.c', 'ingest.c', 'intake.c', 'joint.c', 'origins.c',
  'page_writer.c', 'pull.c', 'push.c', 'replay.c', 'review.c', 'settings.c', 'shortage.c',
  'writer.c')
