engine_sources += files('binding.c', 'caseless.c', 'cells.c', 'conventions.c', 'dates.c',
  'merges.c', 'notation.c', 'roles.c', 'summary.c', 'union.c', 'values.c')
