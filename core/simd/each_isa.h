// Compiles the file that CVK_TEMPLATE names once for each instruction set of this architecture.
// It has no include guard, and neither has a template.
// clang-format off
#include "core/simd/vector.h"

#define ISA(name) name##_portable
#include "core/simd/portable.h"
#include CVK_TEMPLATE
#undef ISA

#if defined(__x86_64__)
CVK_BEGIN_TARGET("avx2,fma")
#define ISA(name) name##_avx2
#include "core/simd/avx2.h"
#include CVK_TEMPLATE
#undef ISA
CVK_END_TARGET()

CVK_BEGIN_TARGET(CVK_AVX512_FEATURES)
#define ISA(name) name##_avx512
#include "core/simd/avx512.h"
#include CVK_TEMPLATE
#undef ISA
CVK_END_TARGET()

#elif defined(__aarch64__)
#define ISA(name) name##_neon
#include "core/simd/neon.h"
#include CVK_TEMPLATE
#undef ISA
#endif

#undef CVK_TEMPLATE
