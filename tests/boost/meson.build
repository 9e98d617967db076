programs += {'model': files('test_model.c')}
foreach subject : ['reference', 'one_answer', 'sampling', 'resident_sample', 'screen',
  'small_nodes', 'growth', 'forests', 'constraints', 'categories', 'training', 'interface']
  programs += {
    'boost-' + subject.replace('_', '-'):
      files('test_@0@.c'.format(subject), 'fixtures.c') + matrix_source,
  }
endforeach
wrapped += {'boost-resident-sample': ['pread64']}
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

# The target writes the rows of the parameters' page, and the test finds them up to date.
page = meson.project_source_root() / 'docs/parameters.md'
page_filter = executable('parameters-filter', 'parameters_page.c', dependencies: boost_dep)
run_target('parameters-page',
  command: ['sh', '-c', 'new=$("$0" <"$1") && printf "%s" "$new" >"$1" && echo >>"$1"', page_filter, page])
test('parameters-page', find_program('sh'), suite: 'usual',
  args: ['-c', '"$0" <"$1" | diff "$1" -', page_filter, page])
