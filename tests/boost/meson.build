programs += {'model': files('test_model.c')}
foreach subject : ['reference', 'one_answer', 'sampling', 'screen', 'training', 'interface']
  programs += {
    'boost-' + subject.replace('_', '-'):
      files('test_@0@.c'.format(subject), 'fixtures.c') + matrix_source,
  }
endforeach
programs += {'boost-tables': files('test_tables.c')}
programs += {'boost-parts': files('test_parts.c')}
programs += {'width': files('test_width.c')}
foreach subject : ['metrics', 'init_model', 'precision']
  device_programs += {
    subject.replace('_', '-'):
      files('test_@0@.c'.format(subject), 'fixtures.c', '../faults/attempt.c') + matrix_source
      + device_support,
  }
endforeach
