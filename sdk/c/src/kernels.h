/* What the executor and the kernels share. docs/program-format.md describes each kernel. */
#ifndef PLAYSMITH_KERNELS_H
#define PLAYSMITH_KERNELS_H

#include "program.h"

/* Vector kernels need the vector types of GCC and Clang. PLAYSMITH_PLAIN_C does without them. */
#if defined(PLAYSMITH_PLAIN_C) || !(defined(__GNUC__) || defined(__clang__))
#define PS_PLAIN 1
#elif defined(__wasm_simd128__) /* before SSE2, which Emscripten can claim to have */
#define PS_WASM 1
#elif defined(__SSE2__)
#define PS_X86 1
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define PS_NEON 1
#else
#define PS_PLAIN 1
#endif

/* In Visual Studio's mode, Clang declares AVX only where the whole file is compiled for it. */
#if defined(PS_X86) && !defined(_MSC_VER)
#define PS_HAS_AVX2 1
#endif

/* Each elementwise kernel and how many inputs it takes. Its number is its place in this list, and
 * stored programs hold the numbers, so a new one goes at the end. */
#define PS_ELEMENTWISE(X)                                                                          \
    X(copy, 1)                                                                                     \
    X(abs, 1)                                                                                      \
    X(truncate, 1)                                                                                 \
    X(sqrt, 1)                                                                                     \
    X(exp, 1)                                                                                      \
    X(log, 1)                                                                                      \
    X(tanh, 1)                                                                                     \
    X(sigmoid, 1)                                                                                  \
    X(add, 2)                                                                                      \
    X(sub, 2)                                                                                      \
    X(mul, 2)                                                                                      \
    X(div, 2)                                                                                      \
    X(pow, 2)                                                                                      \
    X(max, 2)                                                                                      \
    X(min, 2)                                                                                      \
    X(less, 2)                                                                                     \
    X(at_most, 2)                                                                                  \
    X(equal, 2)                                                                                    \
    X(where, 3)                                                                                    \
    X(mul_add, 3)                                                                                  \
    X(lerp, 3)                                                                                     \
    X(swish, 1)                                                                                    \
    X(swish_gradient, 2)                                                                           \
    X(first_moment, 4)                                                                             \
    X(second_moment, 4)                                                                            \
    X(adam, 7)

#define PS_KERNEL_NUMBER(name, inputs) PS_KERNEL_##name,
enum {
    PS_KERNEL_matmul,
    PS_KERNEL_dot,
    PS_KERNEL_largest,
    PS_ELEMENTWISE(PS_KERNEL_NUMBER) PS_KERNEL_COUNT
};

enum { PS_MOST_INPUTS = 7, PS_MOST_KERNEL_AXES = 3 };

/* One run of a kernel: a loop over two or three axes, along each of which each operand has a
 * stride. A kernel accepts any strides, and touches only the elements that they reach. */
typedef struct ps_call {
    uint32_t kernel;
    uint32_t inputs;
    size_t size[PS_MOST_KERNEL_AXES];
    float *out;
    size_t out_stride[PS_MOST_KERNEL_AXES];
    const float *in[PS_MOST_INPUTS];
    size_t in_stride[PS_MOST_INPUTS][PS_MOST_KERNEL_AXES];
} ps_call;

struct ps_kernels {
    void (*run)(const ps_call *call);
    uint32_t slice_cost; /* how much of the calls' stated cost these kernels do in one slice */
};

void ps_run_avx2(const ps_call *call);

#endif
