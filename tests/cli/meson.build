foreach name : ['usage', 'commands', 'promises']
  programs += {'cli-' + name: files('test_' + name + '.c', 'run.c')}
endforeach
