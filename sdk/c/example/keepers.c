/* Keepers: eight goalkeepers who start knowing nothing, and learn to stop shots as they play.
 *
 *     keepers BUNDLE [--watch] [--frames N] [--budget MS] [--seed N] [--saves FOLDER]
 *
 * Without --watch it plays as fast as it can, and prints the score. With --saves, what they have
 * learned is there the next time. `--budget 0` lifts the limit on learning in a frame, which makes
 * a seeded game the same each time. README.md says how to make a BUNDLE.
 */
#ifndef _WIN32
#define _POSIX_C_SOURCE 200809L
#endif

#include "playsmith_system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef _WIN32
#include <windows.h>
#endif

/* ---- The game ------------------------------------------------------------------------------ */

enum { KEEPERS = 8, FRAMES_PER_ROUND = 1000 };
enum { LEFT, STAY, RIGHT, MOVES };
enum { OBSERVATIONS = 4 };
#define FLIGHT 16 /* frames from a kick to the goal */
#define STRIDE 0.125F
#define REACH 0.2F

/* One keeper and one ball. The goal runs from -1 to 1. */
typedef struct pitch {
    float keeper, ball, ball_speed;
    int frames_left;
} pitch;

typedef struct game {
    pitch pitches[KEEPERS];
    ps_agent agents[KEEPERS];
    uint64_t random;
    int shots, stopped; /* in this round */
} game;

static float anywhere(game *g) {
    g->random = g->random * 6364136223846793005U + 1442695040888963407U;
    return (float)(g->random >> 40) / (float)(1 << 23) - 1;
}

static void kick(game *g, pitch *p) {
    p->keeper = 0;
    p->ball = anywhere(g);
    p->ball_speed = (anywhere(g) - p->ball) / FLIGHT;
    p->frames_left = FLIGHT;
}

static void advance(pitch *p, int move) {
    p->keeper += STRIDE * (float)(move - STAY);
    p->ball += p->ball_speed;
    p->frames_left--;
}

static int is_stopped(const pitch *p) {
    return p->ball > p->keeper - REACH && p->ball < p->keeper + REACH;
}

/* ---- The keepers' minds: all that a game has to write for Playsmith ------------------------ */

/* The order and meaning are those of keepers.py, from which the bundle was made. */
static void observe(const pitch *p, float seen[OBSERVATIONS]) {
    seen[0] = p->keeper;
    seen[1] = p->ball - p->keeper;
    seen[2] = p->ball_speed * FLIGHT;
    seen[3] = (float)p->frames_left / FLIGHT;
}

/* A failed call changes nothing, so the game only notes it and plays on. */
static void note(const ps_behavior *keepers, ps_result result) {
    if (result != PS_OK) fprintf(stderr, "Playsmith: %s\n", ps_message(keepers));
}

/* One call chooses for every keeper. */
static void choose_moves(ps_behavior *keepers, const game *g, int32_t moves[KEEPERS]) {
    float seen[KEEPERS * OBSERVATIONS];
    uint8_t allowed[KEEPERS * MOVES];
    for (int i = 0; i < KEEPERS; i++) {
        observe(&g->pitches[i], &seen[i * OBSERVATIONS]);
        allowed[i * MOVES + LEFT] = g->pitches[i].keeper > -1; /* not past a post */
        allowed[i * MOVES + STAY] = 1;
        allowed[i * MOVES + RIGHT] = g->pitches[i].keeper < 1;
        moves[i] = STAY;
    }
    ps_decisions decisions = {.count = KEEPERS,
                              .observation_size = OBSERVATIONS,
                              .agents = g->agents,
                              .observations = seen,
                              .masks = allowed};
    decisions.discrete = moves;
    note(keepers, ps_decide(keepers, &decisions));
}

static void end_episode(ps_behavior *keepers, ps_agent agent, const pitch *p) {
    float seen[OBSERVATIONS], reward = is_stopped(p) ? 1.0F : -1.0F;
    observe(p, seen);
    ps_endings ending = {.count = 1,
                         .observation_size = OBSERVATIONS,
                         .agents = &agent,
                         .observations = seen,
                         .rewards = &reward};
    note(keepers, ps_end_episodes(keepers, &ending));
}

static void play_frame(ps_behavior *keepers, game *g, double budget) {
    double deadline = ps_system_clock(NULL) + budget;
    int32_t moves[KEEPERS];
    choose_moves(keepers, g, moves);
    for (int i = 0; i < KEEPERS; i++) {
        pitch *p = &g->pitches[i];
        advance(p, moves[i]);
        if (p->frames_left > 0) continue;
        g->shots++;
        g->stopped += is_stopped(p);
        end_episode(keepers, g->agents[i], p);
        kick(g, p);
    }
    note(keepers, ps_learn(&keepers, 1, budget > 0 ? ps_system_clock : NULL, NULL, deadline));
}

/* ---- Drawing ------------------------------------------------------------------------------- */

static void print_score(const ps_behavior *keepers, const game *g, long frame) {
    ps_stats stats = {0};
    ps_get_stats(keepers, &stats);
    printf("Frame %6ld: stopped %3d%% of %3d shots, after %lld updates\n", frame,
           g->shots ? 100 * g->stopped / g->shots : 0, g->shots, (long long)stats.updates);
    fflush(stdout);
}

static int column(float place) {
    return (int)(8 * place + 9.5F);
}

/* The first four pitches, side by side in the terminal. */
static void draw(const game *g) {
    printf("\033[H\033[J");
    for (int row = FLIGHT; row >= 0; row--) {
        for (const pitch *p = g->pitches; p < g->pitches + 4; p++) {
            char line[] = "|                 | ";
            if (row == 0) line[column(p->keeper)] = 'W';
            if (row == p->frames_left) line[column(p->ball)] = 'o';
            fputs(line, stdout);
        }
        putchar('\n');
    }
}

static void wait_for_next_frame(void) {
#ifdef _WIN32
    Sleep(16);
#else
    nanosleep(&(struct timespec){0, 16000000}, NULL);
#endif
}

/* ---- Starting and stopping ----------------------------------------------------------------- */

typedef struct arguments {
    const char *bundle, *saves;
    long frames, seed;
    double budget; /* seconds in each frame */
    int watch;
} arguments;

static int parse(char **words, arguments *given) {
    *given = (arguments){.frames = 10000, .seed = (long)time(NULL), .budget = 0.001};
    for (const char *word = *++words; word; word = *++words) {
        char *rest = "";
        if (word[0] != '-' && !given->bundle) {
            given->bundle = word;
        } else if (strcmp(word, "--watch") == 0) {
            given->watch = 1;
        } else if (words[1] && strcmp(word, "--saves") == 0) {
            given->saves = *++words;
        } else if (words[1] && strcmp(word, "--frames") == 0) {
            given->frames = strtol(*++words, &rest, 10);
        } else if (words[1] && strcmp(word, "--seed") == 0) {
            given->seed = strtol(*++words, &rest, 10);
        } else if (words[1] && strcmp(word, "--budget") == 0) {
            given->budget = strtod(*++words, &rest) / 1000;
        } else {
            return 0;
        }
        if (*rest) return 0;
    }
    return given->bundle != NULL;
}

static void play(ps_behavior *keepers, const arguments *given) {
    game g = {.random = (uint64_t)given->seed};
    for (int i = 0; i < KEEPERS; i++) {
        note(keepers, ps_add_agent(keepers, &g.agents[i]));
        kick(&g, &g.pitches[i]);
    }
    ps_saves saves = ps_saves_in(given->saves);
    if (given->saves && ps_load_newest(keepers, &saves) != PS_NO_SAVE) puts(saves.message);

    for (long frame = 1; frame <= given->frames; frame++) {
        play_frame(keepers, &g, given->budget);
        int round_ends = frame % FRAMES_PER_ROUND == 0 || frame == given->frames;
        if (given->watch) draw(&g);
        if (given->watch || round_ends) print_score(keepers, &g, frame);
        if (given->watch) wait_for_next_frame();
        if (!round_ends) continue;
        g.shots = g.stopped = 0;
        if (given->saves && ps_save_next(keepers, &saves) != PS_OK) {
            fprintf(stderr, "Not saved: %s\n", saves.message);
        }
    }
}

int main(int count, char **words) {
    arguments given;
    if (count < 2 || !parse(words, &given)) {
        fputs("keepers BUNDLE [--watch] [--frames N] [--budget MS] [--seed N] [--saves FOLDER]\n",
              stderr);
        return 2;
    }
    ps_options options = ps_default_options();
    options.seed = (uint64_t)given.seed;
    options.max_agents = KEEPERS;
    ps_behavior *keepers;
    void *memory;
    const char *message;
    if (ps_open_file(given.bundle, &options, &keepers, &memory, &message) != PS_OK) {
        fprintf(stderr, "%s: %s\n", given.bundle, message);
        return 2;
    }
    /* The spec gives the sizes of the arrays that Playsmith reads and fills. */
    const ps_spec *spec = ps_get_spec(keepers);
    int fits = spec->observation_size == OBSERVATIONS && spec->continuous_size == 0 &&
               spec->branch_count == 1 && spec->mask_size == MOVES;
    if (fits) {
        play(keepers, &given);
    } else {
        fprintf(stderr, "%s was made for another game.\n", given.bundle);
    }
    free(memory);
    return fits ? 0 : 2;
}
