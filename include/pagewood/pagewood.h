/* Pagewood pages training data for boosted trees under one memory budget. This is the engine. */
#ifndef PAGEWOOD_PAGEWOOD_H
#define PAGEWOOD_PAGEWOOD_H

#include <pagewood/dataset.h>
#include <pagewood/device.h>
#include <pagewood/engine.h>
#include <pagewood/files.h>
#include <pagewood/kernels.h>
#include <pagewood/layouts.h>
#include <pagewood/options.h>
#include <pagewood/pages.h>
#include <pagewood/ranks.h>
#include <pagewood/sample.h>
#include <pagewood/schema.h>
#include <pagewood/trace.h>
#include <pagewood/view.h>
#include <pagewood/writer.h>

#endif
