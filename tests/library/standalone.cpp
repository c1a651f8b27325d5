// The same program, as C++17.
#include "standalone.c"
