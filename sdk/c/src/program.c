/* Checks and runs programs. docs/program-format.md describes their words. */
#include "kernels.h"

#ifdef PS_X86
#include <xmmintrin.h>
#endif

enum { FORMAT = 1 };
enum { FORMAT_WORD, FIRST_CALL_WORD, END_WORD, HEADER_WORDS };
enum { SCRATCH, NEW_STATE, STATE, CONSTANTS, BLOCKS };
enum { OFFSET_BITS = 30 };

/* Costs are nanoseconds with AVX2. A call may not claim to be quicker than this. */
enum { MOST_PRODUCTS_PER_COST = 64, MOST_ELEMENTS_PER_COST = 16, LEAST_COST = 8 };
#define MOST_TOTAL_COST ((uint64_t)1 << 36U)

/* A call as it is stored: a kernel, and a nest of loops whose innermost axes are the kernel's. */
typedef struct stored_call {
    uint32_t kernel, inputs;
    uint32_t axes, outer_axes, kernel_axes;
    uint32_t cost;   /* of each run of the kernel */
    uint32_t length; /* in words: this one, each axis's size, and then the operands */
} stored_call;

#define INPUT_COUNT(name, inputs) inputs,

static stored_call decode(uint32_t word) {
    static const uint8_t inputs[PS_KERNEL_COUNT] = {3, 3, 2, PS_ELEMENTWISE(INPUT_COUNT)};
    stored_call call;
    call.kernel = word & 0xFFU;
    call.inputs = call.kernel < PS_KERNEL_COUNT ? inputs[call.kernel] : 0;
    call.axes = word >> 8U & 0xFFU;
    call.kernel_axes = call.kernel == PS_KERNEL_matmul ? 3 : 2;
    call.outer_axes = call.axes > call.kernel_axes ? call.axes - call.kernel_axes : 0;
    call.cost = word >> 16U;
    call.length = (call.inputs + 2) * (call.axes + 1);
    return call;
}

static uint32_t block_of(uint32_t address) {
    return address >> (uint32_t)OFFSET_BITS;
}
static uint32_t offset_of(uint32_t address) {
    return address & ((1U << OFFSET_BITS) - 1);
}

/* The product of some sizes, or 0 if it needs more than 32 bits. */
static uint32_t product(const uint32_t *sizes, uint32_t count) {
    uint64_t all = 1;
    for (uint32_t axis = 0; axis < count; axis++) {
        all *= sizes[axis];
        if (all > UINT32_MAX) {
            return 0;
        }
    }
    return (uint32_t)all;
}

/* An operand is an address and then a stride for each axis. */
static int lies_within(const uint32_t *operand, const uint32_t *sizes, uint32_t axes,
                       const uint64_t *block_sizes) {
    const uint64_t limit = block_sizes[block_of(operand[0])];
    uint64_t last = offset_of(operand[0]);
    for (uint32_t axis = 0; axis < axes && last < limit; axis++) {
        if (operand[1 + axis] >= limit) {
            return 0;
        }
        last += (uint64_t)(sizes[axis] - 1) * operand[1 + axis];
    }
    return last < limit;
}

static const char *check_call(const uint32_t *words, const stored_call *call,
                              const uint64_t *block_sizes, uint64_t *total_cost) {
    const uint32_t *sizes = words + 1;
    const uint32_t runs = product(sizes, call->outer_axes);
    const uint32_t elements = product(sizes + call->outer_axes, call->axes - call->outer_axes);
    if (!runs || !elements) {
        return "a call in a program has an impossible size";
    }
    *total_cost += (uint64_t)runs * call->cost;
    const uint32_t rate =
        call->kernel == PS_KERNEL_matmul ? MOST_PRODUCTS_PER_COST : MOST_ELEMENTS_PER_COST;
    if (call->cost < LEAST_COST || elements > call->cost * rate || *total_cost > MOST_TOTAL_COST) {
        return "a program would take too long";
    }
    const uint32_t *operand = sizes + call->axes;
    if (block_of(operand[0]) > NEW_STATE) {
        return "a program writes to memory that it may only read";
    }
    for (uint32_t i = 0; i <= call->inputs; i++, operand += call->axes + 1) {
        if (!lies_within(operand, sizes, call->axes, block_sizes)) {
            return "a program reaches outside its memory";
        }
    }
    return NULL;
}

const char *ps_check_program(const uint32_t *words, size_t count, ps_block_sizes sizes) {
    if (!words || count < HEADER_WORDS || words[FORMAT_WORD] != FORMAT) {
        return "a program is of an unknown format";
    }
    const uint32_t first = words[FIRST_CALL_WORD];
    const uint32_t end = words[END_WORD];
    if (first < HEADER_WORDS || first > end || end > count) {
        return "a program is cut short";
    }
    const uint64_t block_sizes[BLOCKS] = {sizes.scratch, sizes.new_state, sizes.state, first};
    uint64_t total_cost = 0;
    for (uint32_t at = first; at < end;) {
        const stored_call call = decode(words[at]);
        if (!call.inputs) {
            return "a program calls a kernel that this version of the library lacks";
        }
        if (call.length > end - at) {
            return "a program is cut short";
        }
        const char *fault = check_call(words + at, &call, block_sizes, &total_cost);
        if (fault) {
            return fault;
        }
        at += call.length;
    }
    return NULL;
}

/* Takes the kernel's own axes from the last stored ones. Any that are not stored have size 1. */
static inline void read_axes(size_t *to, const uint32_t *from, const stored_call *call,
                             size_t absent) {
    const uint32_t axes = call->axes;
    if (call->kernel_axes == 3) {
        *to++ = axes >= 3 ? from[axes - 3] : absent;
    }
    to[0] = axes >= 2 ? from[axes - 2] : absent;
    to[1] = axes >= 1 ? from[axes - 1] : absent;
}

/* Runs the kernel once, at position `run` of the outer loops. */
static void run_once(const ps_kernels *kernels, const uint32_t *words, const stored_call *stored,
                     const float *const *blocks, float *const *writable, uint32_t run) {
    const uint32_t *sizes = words + 1;
    const uint32_t *out = sizes + stored->axes;
    ps_call call;
    call.kernel = stored->kernel;
    call.inputs = stored->inputs;
    read_axes(call.size, sizes, stored, 1);
    call.out = writable[block_of(out[0])] + offset_of(out[0]);
    read_axes(call.out_stride, out + 1, stored, 0);
    for (uint32_t i = 0; i < call.inputs; i++) {
        const uint32_t *in = out + (size_t)(i + 1) * (stored->axes + 1);
        call.in[i] = blocks[block_of(in[0])] + offset_of(in[0]);
        read_axes(call.in_stride[i], in + 1, stored, 0);
    }
    for (uint32_t axis = stored->outer_axes; run && axis--; run /= sizes[axis]) {
        const size_t index = run % sizes[axis];
        call.out += index * out[1 + axis];
        for (uint32_t i = 0; i < call.inputs; i++) {
            call.in[i] += index * out[(i + 1) * (stored->axes + 1) + 1 + axis];
        }
    }
    kernels->run(&call);
}

/* The cursor's low half is how many words of calls are done, and its high half how many runs of the
 * next call. */
int ps_run_slice(const ps_kernels *kernels, const uint32_t *words, const ps_blocks *blocks,
                 uint64_t *cursor) {
    float *const writable[] = {blocks->scratch, blocks->new_state};
    const float *const readable[BLOCKS] = {blocks->scratch, blocks->new_state, blocks->state,
                                           (const float *)words};
    uint32_t at = words[FIRST_CALL_WORD] + (uint32_t)*cursor;
    uint32_t run = (uint32_t)(*cursor >> 32U);
#ifdef PS_X86
    /* Until the slice ends: round to nearest, trap nothing, and take denormal numbers as zero. */
    const unsigned callers_mode = _mm_getcsr();
    _mm_setcsr(0x9FC0U);
#endif
    for (uint32_t spent = 0; at < words[END_WORD];) {
        const stored_call call = decode(words[at]);
        if (spent && spent + call.cost > kernels->slice_cost) {
            break;
        }
        spent += call.cost;
        run_once(kernels, words + at, &call, readable, writable, run);
        if (++run == product(words + at + 1, call.outer_axes)) {
            at += call.length;
            run = 0;
        }
    }
#ifdef PS_X86
    _mm_setcsr(callers_mode);
#endif
    *cursor = (uint64_t)run << 32U | (at - words[FIRST_CALL_WORD]);
    return at >= words[END_WORD];
}
