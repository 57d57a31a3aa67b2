/* Every kernel, for the instruction set that kernels_vector.h selects. */
#ifndef PLAYSMITH_KERNELS_ALL_H
#define PLAYSMITH_KERNELS_ALL_H

#include "kernels_elementwise.h"
#include "kernels_matmul.h"
#include "kernels_reduce.h"

PS_INLINE void run_kernel(const ps_call *call) {
    switch (call->kernel) {
    case PS_KERNEL_matmul: matmul(call); break;
    case PS_KERNEL_dot: dot(call); break;
    case PS_KERNEL_largest: largest(call); break;
    default: elementwise(call);
    }
}

#endif
