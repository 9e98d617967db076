engine_sources += files('binding.c', 'caseless.c', 'cells.c', 'conventions.c', 'convert.c',
  'dates.c', 'interpreter.c', 'missing.c', 'notation.c', 'numbers.c', 'origins.c', 'precision.c',
  'problems.c', 'remainders.c', 'roles.c', 'roundings.c', 'spellings.c', 'summary.c', 'union.c')
