exports = meson.current_source_dir() / 'libpagewood-mpi.map'
libpagewood_mpi = shared_library('pagewood-mpi', 'table.c', gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  dependencies: [pagewood_dep, mpi], version: meson.project_version(),
  install_rpath: '$ORIGIN', install: true)
mpi_dep = declare_dependency(link_with: libpagewood_mpi, dependencies: [pagewood_dep, mpi])
meson.override_dependency('pagewood-mpi', mpi_dep)

# MPI's own flags come from the user's mpicc.
pkgconfig.generate(name: 'pagewood-mpi', libraries: ['-L${libdir}', '-lpagewood-mpi'],
  requires: 'pagewood = ' + meson.project_version(),
  description: 'A collective table over MPI, for Pagewood')
