#include "native.h"

static int fill_module(PyObject *module)
{
    PyMethodDef *tables[] = {boost_methods,  command_methods, dataset_methods,
                             dlpack_methods, engine_methods,  option_methods,
                             page_methods,   schema_methods,  writer_methods};

    for (size_t i = 0; i < sizeof tables / sizeof(PyMethodDef *); i++) {
        if (PyModule_AddFunctions(module, tables[i]) != 0)
            return -1;
    }
    return PyModule_AddStringConstant(module, "VERSION", pgw_version()) ||
                   PyModule_AddIntConstant(module, "READING", PGW_FOR_READING) ||
                   PyModule_AddIntConstant(module, "BUILDING",
                                           PGW_FOR_BUILDING | PGW_FOR_KEEPING) ||
                   PyModule_AddIntConstant(module, "TRAINING",
                                           PGW_FOR_TRAINING | PGW_FOR_OBJECTIVE |
                                               PGW_FOR_ONE_MODEL) ||
                   PyModule_AddIntConstant(module, "GENERAL", PGW_FOR_ENGINE) ||
                   PyModule_AddIntConstant(module, "FOLDS_MAX", PGW_CV_FOLDS_MAX) ||
                   PyModule_AddIntConstant(module, "LABEL", PGW_LABEL) ||
                   PyModule_AddIntConstant(module, "NONE", PGW_NONE)
               ? -1
               : 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pagewood._native", .m_slots = slots};

    return PyModuleDef_Init(&definition);
}
