engine_sources += files('engine.c')
foreach directory : ['table', 'format', 'scan', 'binning', 'raw', 'build', 'edit']
  subdir(directory)
endforeach
