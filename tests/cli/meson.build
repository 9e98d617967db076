foreach name : ['usage', 'commands', 'reading', 'promises']
  programs += {'cli-' + name: files('test_' + name + '.c', 'run.c')}
endforeach
