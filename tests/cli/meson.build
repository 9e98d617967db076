foreach name : ['usage', 'commands', 'reading', 'conventions', 'promises']
  programs += {'cli-' + name: files('test_' + name + '.c', 'run.c')}
endforeach
