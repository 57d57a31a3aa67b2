/* Runs the programs that it is sent, for builds that Python cannot load. Its argument picks the
 * kernels. A request is the sizes and then the contents of the words, scratch, state and new state,
 * and the reply is the last three. Each block is allocated exactly, for AddressSanitizer. */
#include "program_shim.c" /* NOLINT(bugprone-suspicious-include) */

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    uint32_t sizes[4];
    while (count == 2 && fread(sizes, sizeof sizes, 1, stdin) == 1) {
        void *parts[4];
        for (int i = 0; i < 4; i++) {
            parts[i] = malloc(4 * (size_t)sizes[i]);
            if (fread(parts[i], 4, sizes[i], stdin) != sizes[i]) {
                abort();
            }
        }
        const ps_blocks blocks = {parts[1], parts[2], parts[3]};
        shim_run(arguments[1][0] - '0', parts[0], &blocks);
        for (int i = 0; i < 4; i++) {
            fwrite(parts[i], 4, i ? sizes[i] : 0, stdout);
            free(parts[i]);
        }
        fflush(stdout);
    }
    return 0;
}
