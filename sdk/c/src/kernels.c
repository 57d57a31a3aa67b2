/* The kernels that every processor of a kind runs, and the choice of faster ones. */
#include "kernels_all.h"

static void run_portable(const ps_call *call) {
    run_kernel(call);
}

#ifdef PS_HAS_AVX2
#include <cpuid.h>

static int has_avx2(void) {
    const unsigned fma_xsave_avx = 1U << 12U | 1U << 27U | 1U << 28U;
    const unsigned avx2 = 1U << 5U;
    const unsigned wide_registers = 6;
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & fma_xsave_avx) != fma_xsave_avx) {
        return 0;
    }
    /* The operating system must also keep the wide registers when it changes threads. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & wide_registers) != wide_registers) {
        return 0;
    }
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & avx2);
}
#endif

const ps_kernels *ps_choose_kernels(int portable) {
    static const ps_kernels everywhere = {run_portable, LANES == 1 ? 4000 : 14000};
#ifdef PS_HAS_AVX2
    static const ps_kernels avx2 = {ps_run_avx2, 32000};
    if (!portable && has_avx2()) {
        return &avx2;
    }
#endif
    (void)portable;
    return &everywhere;
}
