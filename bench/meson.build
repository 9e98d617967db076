executable('generate', 'generate.c', dependencies: [boost_dep, libm])
