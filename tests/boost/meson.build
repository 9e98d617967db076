programs += {'model': files('test_model.c')}
