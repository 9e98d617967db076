foreach name : ['building', 'lifecycle', 'paging', 'sources', 'metadata', 'derived', 'views']
  programs += {'dataset-' + name: files('test_' + name + '.c', 'fixture.c')}
endforeach
