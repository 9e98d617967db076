boost_sources += files('exchange.c', 'cpu/cpu.c', 'cpu/gain_bounds.c', 'cpu/small_nodes.c',
  'cpu/subtree.c', 'cuda/cuda.c', 'cuda/passes.c', 'cuda/searcher.c')
boost_device_sources += files('cuda/row_kernels.cu', 'cuda/search_kernels.cu')
