/* The elementwise kernels, over the axes (row, column). The output may be one of the inputs. */
#ifndef PLAYSMITH_KERNELS_ELEMENTWISE_H
#define PLAYSMITH_KERNELS_ELEMENTWISE_H

#include "kernels_math.h"

/* What each kernel makes of its inputs, `x`. */
#define FORMULA(name) PS_INLINE vec formula_##name(const vec *x)
FORMULA(copy) {
    return x[0];
}
FORMULA(abs) {
    return magnitude(x[0]);
}
FORMULA(truncate) {
    return truncated(x[0]);
}
FORMULA(sqrt) {
    return square_root(x[0]);
}
FORMULA(exp) {
    return exponential(x[0]);
}
FORMULA(log) {
    return logarithm(x[0]);
}
FORMULA(tanh) {
    return hyperbolic_tangent(x[0]);
}
FORMULA(sigmoid) {
    return sigmoid(x[0]);
}
FORMULA(add) {
    return x[0] + x[1];
}
FORMULA(sub) {
    return x[0] - x[1];
}
FORMULA(mul) {
    return x[0] * x[1];
}
FORMULA(div) {
    return x[0] / x[1];
}
FORMULA(pow) {
    return raised(x[0], x[1]);
}
FORMULA(max) {
    return maximum(x[0], x[1]);
}
FORMULA(min) {
    return minimum(x[0], x[1]);
}
FORMULA(less) {
    return truth(x[0] < x[1]);
}
FORMULA(at_most) {
    return truth(x[0] <= x[1]);
}
FORMULA(equal) {
    return truth(x[0] == x[1]);
}
FORMULA(where) {
    return choose(x[0] == 0.0F, x[2], x[1]);
}
FORMULA(mul_add) {
    return mul_add(x[0], x[1], x[2]);
}
FORMULA(lerp) {
    return mul_add(x[1], x[2] - x[0], x[0]);
}
FORMULA(swish) {
    return x[0] * sigmoid(x[0]);
}
FORMULA(swish_gradient) {
    const vec gate = sigmoid(x[1]);
    return x[0] * gate * mul_add(x[1], 1.0F - gate, splat(1));
}
/* A moment whose gradient stays zero would decay into the denormal numbers, and stay there. */
FORMULA(first_moment) {
    return flushed(mul_add(x[0], x[1], x[2] * x[3]));
}
FORMULA(second_moment) {
    return flushed(mul_add(x[0], x[1] * x[1], x[2] * x[3]));
}
FORMULA(adam) {
    return x[0] - x[1] * x[2] / (x[3] * (square_root(x[4] / x[5]) + x[6]));
}

/* Does the first `columns` of each row, a multiple of LANES. Along a row the output's stride must
 * be 1, and each input's 0 or 1. */
typedef void vector_loop(const ps_call *call, size_t columns);

#define VECTOR_LOOP(name, inputs)                                                                  \
    PS_FUNCTION void loop_##name(const ps_call *call, size_t columns) {                            \
        for (size_t row = 0; row < call->size[0]; row++) {                                         \
            float repeated[inputs][LANES];                                                         \
            const float *from[inputs];                                                             \
            size_t step[inputs];                                                                   \
            PS_UNROLL                                                                              \
            for (int i = 0; i < (inputs); i++) {                                                   \
                const float *start = call->in[i] + row * call->in_stride[i][0];                    \
                store(repeated[i], splat(*start));                                                 \
                step[i] = call->in_stride[i][1] * LANES;                                           \
                from[i] = step[i] ? start : repeated[i];                                           \
            }                                                                                      \
            float *to = call->out + row * call->out_stride[0];                                     \
            PS_ROLLED                                                                              \
            for (const float *end = to + columns; to != end; to += LANES) {                        \
                vec x[inputs];                                                                     \
                PS_UNROLL                                                                          \
                for (int i = 0; i < (inputs); i++) {                                               \
                    x[i] = load(from[i]);                                                          \
                    from[i] += step[i];                                                            \
                }                                                                                  \
                store(to, formula_##name(x));                                                      \
            }                                                                                      \
        }                                                                                          \
    }
PS_ELEMENTWISE(VECTOR_LOOP)

enum { GATHERED = 128 };

/* Does the columns from `first` on, whatever the strides, by gathering them into whole vectors. */
PS_FUNCTION void gathering_loop(const ps_call *call, vector_loop *loop, size_t first) {
    const size_t size[2] = {call->size[0], call->size[1] - first};
    const int along = size[1] >= size[0];
    const int across = !along;
    float gathered[PS_MOST_INPUTS][GATHERED];
    ps_call packed;
    packed.size[0] = 1;
    packed.out = gathered[0];
    packed.out_stride[0] = 0;
    for (size_t line = 0; line < size[across]; line++) {
        for (size_t done = 0; done < size[along]; done += GATHERED) {
            const size_t count = smaller(size[along] - done, GATHERED);
            const size_t padded = (count + LANES - 1) / LANES * LANES;
            const size_t row = along ? line : done;
            const size_t column = first + (along ? done : line);
            for (uint32_t i = 0; i < call->inputs; i++) {
                const size_t *stride = call->in_stride[i];
                packed.in[i] = call->in[i] + row * stride[0] + column * stride[1];
                packed.in_stride[i][0] = 0;
                packed.in_stride[i][1] = stride[along] != 0;
                if (stride[along] > (size_t)(count == padded)) {
                    store(gathered[i] + padded - LANES, splat(1));
                    copy_strided(gathered[i], 1, packed.in[i], stride[along], count);
                    packed.in[i] = gathered[i];
                }
            }
            loop(&packed, padded);
            float *to = call->out + row * call->out_stride[0] + column * call->out_stride[1];
            copy_strided(to, call->out_stride[along], gathered[0], 1, count);
        }
    }
}

/* A copy needs no vectors, and so no gathering. */
PS_FUNCTION void copying_loop(const ps_call *call, size_t first) {
    const size_t size[2] = {call->size[0], call->size[1] - first};
    const int along = size[1] >= size[0];
    const size_t *to = call->out_stride;
    const size_t *from = call->in_stride[0];
    for (size_t line = 0; line < size[!along]; line++) {
        copy_strided(call->out + first * to[1] + line * to[!along], to[along],
                     call->in[0] + first * from[1] + line * from[!along], from[along], size[along]);
    }
}

#define LOOP_NAME(name, inputs) loop_##name,

PS_FUNCTION void elementwise(const ps_call *call) {
    static vector_loop *const loops[] = {PS_ELEMENTWISE(LOOP_NAME)};
    vector_loop *loop = loops[call->kernel - PS_KERNEL_copy];
    int direct = call->out_stride[1] == 1;
    PS_ROLLED
    for (uint32_t i = 0; i < call->inputs; i++) {
        direct &= call->in_stride[i][1] <= 1;
    }
    const size_t whole = direct ? call->size[1] / LANES * LANES : 0;
    if (whole) {
        loop(call, whole);
    }
    if (whole < call->size[1]) {
        if (call->kernel == PS_KERNEL_copy) {
            copying_loop(call, whole);
        } else {
            gathering_loop(call, loop, whole);
        }
    }
}

#endif
