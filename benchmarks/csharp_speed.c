/* The frames of csharp_speed.cs, played through the C interface. */
#include "playsmith.h"

/* Episodes end every 50 frames. */
PS_API int32_t ps_benchmark_play(ps_behavior *behavior, const ps_decisions *decisions,
                                 int32_t frames);

int32_t ps_benchmark_play(ps_behavior *behavior, const ps_decisions *decisions, int32_t frames) {
    const ps_endings endings = {.count = decisions->count,
                                .observation_size = decisions->observation_size,
                                .agents = decisions->agents,
                                .observations = decisions->observations,
                                .rewards = decisions->rewards};
    ps_result failed = PS_OK;
    for (int32_t frame = 1; frame <= frames; frame++) {
        failed |= ps_decide(behavior, decisions);
        if (frame % 50 == 0) {
            failed |= ps_end_episodes(behavior, &endings);
        }
        failed |= ps_learn(&behavior, 1, NULL, NULL, 0);
    }
    return failed;
}
