executable('booster', 'booster.c', dependencies: [pagewood_dep, libm])
