/*
 * Making Ellpack pages of SparsePages that are on the device. The device measures many pages, the
 * host waits once and chooses their layouts as it would its own, and the device packs each in turn.
 */
#ifndef PGW_DATASET_BINNING_DEVICE_ENCODER_H
#define PGW_DATASET_BINNING_DEVICE_ENCODER_H

#include "pages/convert.h"

typedef struct pgw_device_encoder pgw_device_encoder;

/* About the most device memory that an encoder and a copy of its result take, for such raw pages.
 */
uint64_t pgw_device_encoder_bytes(uint32_t features, uint64_t cuts_bytes, uint64_t page_bytes,
                                  uint32_t rows);

/* The binning must outlive the encoder, which the caller closes even after a failure. */
PGW_CHECKED pgw_status pgw_device_encoder_open(pgw_engine *engine, const pgw_binning *binning,
                                               pgw_device_encoder **encoder, pgw_error *error);

/* The page's bytes are on the device, for the work that this queues on pgw_tier_stream. */
typedef pgw_status pgw_encoded_sink(void *context, uint32_t rows, pgw_encoded page,
                                    pgw_error *error);

PGW_CHECKED pgw_status pgw_device_encode(pgw_device_encoder *encoder, const pgw_window *window,
                                         pgw_encoded_sink *sink, void *context, pgw_error *error);
void pgw_device_encoder_close(pgw_device_encoder *encoder);

#endif
