executable('generate', 'generate.c', dependencies: [boost_dep, libm])
executable('layouts', 'layouts.c', dependencies: pagewood_dep)
