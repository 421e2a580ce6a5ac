/* The content hash of item lists. They store it, so it never changes. */
#ifndef FTR_HASH_H
#define FTR_HASH_H

#include "util/buffer.h"

/* Never 0, which stands for "unknown". It tells files apart, but is no defence against forgery. */
uint64_t ftr_hash(ftr_span content);

#endif
