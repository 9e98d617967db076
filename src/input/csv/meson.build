engine_sources += files('csv.c', 'dialect.c', 'guess_evidence.c', 'guess_header.c',
  'guess_preamble.c', 'guess_types.c', 'records.c')
