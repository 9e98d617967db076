boost_sources += files('cpu/screen.c', 'cpu/small_nodes.c', 'cpu/subtree.c', 'cuda/passes.c',
  'cuda/plan.c', 'cuda/splits.c', 'exchange.c')
boost_device_sources += files('cuda/row_kernels.cu', 'cuda/search_kernels.cu')
