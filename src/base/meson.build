engine_sources += files('budget.c', 'common.c', 'engine.c', 'fork.c', 'host.c', 'names.c',
  'collective.c', 'json.c', 'progress.c', 'spelling.c', 'threads.c', 'turns.c')
