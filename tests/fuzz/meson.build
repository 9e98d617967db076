# The fuzz targets need clang, and `run` builds them. This keeps their harness and seeds working.
test_environment += {'PAGEWOOD_SEEDS': meson.current_source_dir() / 'seeds'}
programs += {'fuzz-seeds': files('test_seeds.c', 'harness.c'),
             'fuzz-readers': files('test_readers.c', 'readers.c', 'forgery.c', 'consumers.c')}
