foreach subject : ['batches', 'fields', 'arrow']
  programs += {'arrays-' + subject: files('test_@0@.c'.format(subject), 'gathered.c', 'producer.c',
    'forms.c')}
endforeach
