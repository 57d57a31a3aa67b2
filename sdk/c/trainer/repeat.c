/* The trainer's way into the executor: one program, run on many batches in one call.
 *
 * It is no part of a game's library. The trainer has compiled the program itself, a moment before,
 * so it is not checked. runner/native_program.py fills in these structures. */
#include "numbers.h"
#include "playsmith.h"
#include "program.h"

/* An input or an output: `count` floats at `offset` in the scratch block. Each run's values lie
 * `stride` floats after those of the run before. */
typedef struct ps_column {
    float *values;
    size_t offset, count, stride;
} ps_column;

typedef struct ps_repeated {
    const ps_kernels *kernels; /* null at first */
    const uint32_t *words;
    float *scratch, *state;
    float *new_state; /* if not null, it changes places with `state` after each run */
    size_t inputs, outputs;
    ps_column columns[]; /* the inputs, and then the outputs */
} ps_repeated;

PS_API void ps_repeat(ps_repeated *work, size_t runs);

void ps_repeat(ps_repeated *work, size_t runs) {
    const ps_column *outputs = work->columns + work->inputs;
    if (!work->kernels) { /* asking the processor is slow in a virtual machine */
        work->kernels = ps_choose_kernels(0);
    }
    for (size_t run = 0; run < runs; run++) {
        float *state = work->state;
        const ps_blocks blocks = {work->scratch, state, work->new_state};
        uint64_t cursor = 0;
        for (const ps_column *in = work->columns; in < outputs; in++) {
            ps_copy_floats(work->scratch + in->offset, in->values + run * in->stride, in->count);
        }
        while (!ps_run_slice(work->kernels, work->words, &blocks, &cursor)) {
        }
        for (const ps_column *out = outputs; out < outputs + work->outputs; out++) {
            ps_copy_floats(out->values + run * out->stride, work->scratch + out->offset,
                           out->count);
        }
        if (work->new_state) {
            work->state = work->new_state;
            work->new_state = state;
        }
    }
}
