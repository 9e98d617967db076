foreach subject : ['batches', 'fields', 'arrow', 'routes']
  programs += {'arrays-' + subject: files('test_@0@.c'.format(subject), 'gathered.c', 'producer.c',
    'forms.c')}
endforeach
