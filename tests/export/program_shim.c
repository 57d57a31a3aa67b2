/* Lets the tests check and run a program, with each set of kernels that this machine has. */
#include "playsmith.h"
#include "program.h"

/* The kernels once more, in plain C. */
const ps_kernels *choose_plain_kernels(int portable);
#define PLAYSMITH_PLAIN_C
#define ps_choose_kernels choose_plain_kernels
#include "kernels.c" /* NOLINT(bugprone-suspicious-include) */
#undef ps_choose_kernels

PS_API const char *shim_check(const uint32_t *words, size_t count, const ps_block_sizes *sizes);
PS_API int shim_run(int kernels, const uint32_t *words, const ps_blocks *blocks);

const char *shim_check(const uint32_t *words, size_t count, const ps_block_sizes *sizes) {
    return ps_check_program(words, count, *sizes);
}

/* `kernels` is 0 for the fastest, 1 for the portable and 2 for the plain. Returns the slices. */
int shim_run(int kernels, const uint32_t *words, const ps_blocks *blocks) {
    const ps_kernels *chosen = kernels == 2 ? choose_plain_kernels(1) : ps_choose_kernels(kernels);
    uint64_t cursor = 0;
    int slices = 1;
    while (!ps_run_slice(chosen, words, blocks, &cursor)) {
        slices++;
    }
    return slices;
}
