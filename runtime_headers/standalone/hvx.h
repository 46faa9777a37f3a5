// Tables on `hvx`, which each call lays out again.
#ifndef SLUICE_STANDALONE_HVX_H
#define SLUICE_STANDALONE_HVX_H

static inline sl_hvx_table sl_hvx_lay_out(sl_memory memory, const sl_hvx_table_source *source) {
  const sl_hvx_table table = {(HVX_Vector *)memory.data, NULL, source->entries};
  sl_hvx_fill_table(source, (uint8_t *)memory.data);
  return table;
}

#endif
