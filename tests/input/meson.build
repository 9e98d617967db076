foreach subject : ['csv', 'csv_layout', 'csv_values', 'libsvm', 'npy', 'sources', 'real_files']
  programs += {'input-' + subject.replace('_', '-'): files('test_@0@.c'.format(subject), 'table.c')}
endforeach
programs += {'input-routes': files('test_routes.c', 'arrays/producer.c')}
