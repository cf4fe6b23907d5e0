// One unit, since starting the compiler is much of its time.

#include "vectors.h"

#include "products.c"
#include "attention.c"
#include "elementwise.c"
#include "blocks.c"
