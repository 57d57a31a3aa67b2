/* The kernels again, for x86 processors with AVX2 and FMA. */
#include "kernels.h"

#ifdef PS_HAS_AVX2
#define PS_AVX2 1
#include "kernels_all.h"

PS_TARGET void ps_run_avx2(const ps_call *call) {
    run_kernel(call);
}
#endif
