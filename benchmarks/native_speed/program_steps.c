/* Runs a program over and over. It is built into the library, for this machine and WebAssembly. */
#include "playsmith.h"
#include "program.h"

PS_API void run_steps(const uint32_t *words, float *scratch, const float *state, float *new_state,
                      const float *inputs, uint32_t input_count, uint32_t steps);

void run_steps(const uint32_t *words, float *scratch, const float *state, float *new_state,
               const float *inputs, uint32_t input_count, uint32_t steps) {
    const ps_kernels *kernels = ps_choose_kernels(0);
    ps_blocks blocks = {scratch, state, NULL};
    blocks.new_state = new_state;
    for (uint32_t step = 0; step < steps; step++) {
        __builtin_memcpy(scratch, inputs, input_count * sizeof(float)); /* a run overwrites them */
        uint64_t cursor = 0;
        while (!ps_run_slice(kernels, words, &blocks, &cursor)) {
        }
    }
}
