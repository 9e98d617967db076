foreach name : ['usage', 'commands', 'reading', 'conventions', 'promises', 'views']
  programs += {'cli-' + name: files('test_' + name + '.c', 'run.c')}
endforeach
foreach name : ['reuse', 'append', 'disks']
  programs += {'cli-' + name: files('test_' + name + '.c', 'caches.c', 'run.c',
    '../dataset/fixture.c', '../faults/no_sync.c')}
  wrapped += {'cli-' + name: ['fsync']}
endforeach
programs += {'cli-format-1': files('test_format_1.c', 'run.c', '../dataset/fixture.c')}
test_environment += {'PAGEWOOD_FORMAT_1': meson.current_source_dir() / 'format-1.tar.gz',
  'PAGEWOOD_FORMAT_3': meson.current_source_dir() / 'format-3.tar.gz'}

# This runs the command linked for the stand-in, and the real one where there is a GPU.
command_by_device = {'stand-in': executable('stand-in-pagewood',
  objects: pagewood.extract_all_objects(recursive: false),
  link_with: [commands, boost_objects, engine_objects, stand_in],
  dependencies: [jansson, engine_deps])}
if nvcc.found()
  command_by_device += {'gpu': pagewood}
endif
program = executable('test-cli-device', 'test_device.c', 'run.c',
  include_directories: [private_include, test_include], link_with: [support, engine_objects, no_device],
  dependencies: [check, jansson, engine_deps])
foreach device, command : command_by_device
  test(device + '-cli', program, env: test_environment + {'PAGEWOOD': command.full_path()},
    depends: command, timeout: 600, suite: device)
endforeach
