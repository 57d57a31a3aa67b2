/* Pendulum-v1 in C, learned through the public interface. Usage: pendulum BUNDLE SEED STEPS
 *
 * Prints the CPU seconds from opening the bundle to the last step, the number of updates, and the
 * mean reward of the last ten episodes. */
#include "playsmith.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { EPISODE_STEPS = 200, SCORED_EPISODES = 10, LARGEST_BUNDLE = 1 << 24 };
#define PI 3.14159265F

typedef struct pendulum {
    float angle, speed, seen[3];
} pendulum;

static void observe(pendulum *p) {
    p->seen[0] = cosf(p->angle);
    p->seen[1] = sinf(p->angle);
    p->seen[2] = p->speed;
}

/* From -1 to 1, by Knuth's 64-bit linear congruential generator. */
static float uniform(uint64_t *random) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (float)(*random >> 40U) * 0x1p-23F - 1;
}

/* Returns the reward. */
static float push(pendulum *p, float action) {
    const float torque = 2 * action;
    const float tilt = remainderf(p->angle, 2 * PI);
    const float cost = tilt * tilt + 0.1F * p->speed * p->speed + 0.001F * torque * torque;
    p->speed = fminf(fmaxf(p->speed + (15 * sinf(p->angle) + 3 * torque) * 0.05F, -8), 8);
    p->angle += p->speed * 0.05F;
    observe(p);
    return -cost;
}

static void must(int good, const char *otherwise) {
    if (!good) {
        (void)fprintf(stderr, "%s\n", otherwise);
        abort();
    }
}

static float play_episode(ps_behavior *behavior, ps_agent agent, uint64_t *random) {
    pendulum p;
    p.angle = PI * uniform(random);
    p.speed = uniform(random);
    observe(&p);
    float action = 0;
    float reward = 0;
    float sum = 0;
    const uint8_t truncated = 1;
    const ps_decisions decisions = {1, 3, &agent, p.seen, &reward, NULL, NULL, &action, NULL};
    const ps_endings endings = {1, 3, &agent, p.seen, &reward, NULL, &truncated, NULL};
    for (int step = 0; step < EPISODE_STEPS; step++) {
        must(ps_decide(behavior, &decisions) == PS_OK, "a decision failed");
        reward = push(&p, action);
        sum += reward;
        must(ps_learn(&behavior, 1, NULL, NULL, 0) == PS_OK, "learning failed");
    }
    must(ps_end_episodes(behavior, &endings) == PS_OK, "an episode could not be ended");
    return sum;
}

int main(int count, char **arguments) {
    static char bundle[LARGEST_BUNDLE];
    must(count == 4, "usage: pendulum BUNDLE SEED STEPS");
    FILE *file = fopen(arguments[1], "rb");
    must(file != NULL, "the bundle cannot be read");
    const size_t bundle_size = fread(bundle, 1, sizeof bundle, file);
    (void)fclose(file);
    const long episodes = strtol(arguments[3], NULL, 10) / EPISODE_STEPS;

    const clock_t started = clock();
    ps_options options = ps_default_options();
    uint64_t random = options.seed = strtoull(arguments[2], NULL, 10);
    options.max_agents = 1;
    size_t size = 0;
    ps_behavior *behavior = NULL;
    ps_agent agent = 0;
    const char *message = "";
    ps_result result = ps_memory_needed(bundle, bundle_size, &options, &size, &message);
    must(result == PS_OK, message);
    void *memory = malloc(size);
    result = ps_open(bundle, bundle_size, &options, memory, size, &behavior, &message);
    must(result == PS_OK, message);
    must(ps_add_agent(behavior, &agent) == PS_OK, "no agent could be added");
    float score = 0;
    for (long episode = 0; episode < episodes; episode++) {
        const float reward = play_episode(behavior, agent, &random);
        score += episode >= episodes - SCORED_EPISODES ? reward / SCORED_EPISODES : 0;
    }
    const double seconds = (double)(clock() - started) / CLOCKS_PER_SEC;

    ps_stats stats;
    must(ps_get_stats(behavior, &stats) == PS_OK, "there are no stats");
    printf("{\"seconds\": %f, \"updates\": %ld, \"reward\": %f}\n", seconds, (long)stats.updates,
           (double)score);
    free(memory);
    return 0;
}
