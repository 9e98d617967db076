# Tests mirror src/. Each directory adds its Check programs to `programs`, by name.
test_environment = {
  'PAGEWOOD': pagewood.full_path(),
  'PAGEWOOD_DATA': meson.project_source_root() / '..' / 'shared' / 'data',
  'PAGEWOOD_TEST_DIR': meson.current_build_dir(),
  'OMP_WAIT_POLICY': 'passive', # test programs share the cores
}

programs_run = [pagewood]
if mpi.found() and find_program('mpirun', required: false).found()
  test_environment += {'PAGEWOOD_MPI': pagewood_mpi.full_path()}
  programs_run += pagewood_mpi
endif

# Tests take longer to optimise than to run.
quick_build = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

test_include = include_directories('.', '../src/boost')
support = static_library('support', 'support/support.c', 'support/ranks.c',
  include_directories: [private_include, test_include], dependencies: [check, libm, dependency('threads')])

# Those that need a device go in `device_programs`.
programs = {}
device_programs = {}
# The functions that a program's calls reach through its own __wrap_NAME, by program.
wrapped = {}
foreach directory : ['base', 'pages', 'sketch', 'pager', 'device', 'input', 'input/arrays', 'dataset', 'boost', 'cli', 'ranks', 'faults', 'fuzz']
  subdir(directory)
endforeach

# These spend their time on volume, and are not in the quick set.
large = ['input-real-files', 'dataset-building', 'boost-one-answer', 'cli-promises']

# These start first, so that none runs alone at the end.
long = ['boost-one-answer', 'faults-sweeps', 'faults-resume', 'faults-damage']

# Programs share fixtures. Each source is compiled once, for a library that is never made.
fs = import('fs')
paths = {}
all_paths = []
foreach name, sources : programs + device_programs
  own = []
  foreach source : sources
    path = (fs.parent(source) / fs.name(source)).split('../')[-1].split('tests/')[-1] # from this directory
    own += path
    all_paths += path in all_paths ? [] : path
  endforeach
  paths += {name: own}
endforeach
compiled = static_library('tests', all_paths, build_by_default: false, pic: false,
  override_options: quick_build, include_directories: [private_include, test_include],
  dependencies: [check, jansson, engine_deps])

foreach name : programs.keys()
  wraps = []
  foreach function : wrapped.get(name, [])
    wraps += '-Wl,--wrap=' + function
  endforeach
  program = executable('test-' + name, link_args: wraps,
    objects: compiled.extract_objects(paths[name]),
    link_with: [support, boost_objects, engine_objects, no_boost_device, no_device],
    dependencies: [check, jansson, engine_deps])
  test(name, program, env: test_environment, depends: programs_run, timeout: 600,
    suite: name in large ? 'large' : 'usual',
    priority: (name in long).to_int())
endforeach

# Each of these runs on the stand-in, and again on a GPU, where there is one.
devices = {'stand-in': [stand_in, []]}
if nvcc.found()
  devices += {'gpu': [[real_device, boost_device_objects, device_objects], cuda_deps]}
endif
foreach name : device_programs.keys()
  foreach device, linked : devices
    program = executable('test-@0@-@1@'.format(device, name),
      objects: compiled.extract_objects(paths[name]),
      link_with: [support, boost_objects, engine_objects, linked[0]],
      dependencies: [check, jansson, engine_deps, linked[1]])
    test(device + '-' + name, program, env: test_environment, timeout: 600, suite: device)
  endforeach
endforeach
