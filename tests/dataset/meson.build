foreach name : ['building', 'lifecycle', 'paging']
  programs += {'dataset-' + name: files('test_' + name + '.c', 'fixture.c')}
endforeach
