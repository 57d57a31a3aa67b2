/* Playsmith: characters that keep learning inside the shipped game.
 *
 * This header is the whole interface, and its manual. A game uses it like this:
 *
 *     ps_options options = ps_default_options();
 *     size_t size;
 *     ps_behavior *boss;
 *     ps_memory_needed(bundle, bundle_size, &options, &size, &message);
 *     ps_open(bundle, bundle_size, &options, malloc(size), size, &boss, &message);
 *     ps_add_agent(boss, &agent);
 *     ps_load(boss, save, save_size, NULL);          if the player has a save
 *
 *     each frame:
 *         ps_end_episodes(boss, &endings);           for agents whose fight has ended
 *         ps_decide(boss, &decisions);               for agents that want an action
 *         ps_learn(&boss, 1, now, NULL, now(NULL) + 0.001);
 *
 *     ps_save(boss, buffer, capacity, &save_size);   and store those bytes
 *
 * A *behavior* is one kind of character: one bundle, one policy, and all that it has learned. Its
 * *agents* are the characters of that kind in the game. They share what any of them learns.
 *
 * The library calls no other library and has no global state. The game gives it one block of
 * memory, and it never asks for more. The game also supplies the files, the clock and any threads;
 * playsmith_system.h has ready-made files and a clock for desktops and phones.
 *
 * Nothing here takes the game down. A call that fails returns a code other than PS_OK and changes
 * nothing, and ps_message says why. Call one behavior from one thread at a time; ps_run_job is the
 * only exception. Different behaviors are independent.
 */
#ifndef PLAYSMITH_H
#define PLAYSMITH_H

#include <stddef.h>
#include <stdint.h>

#ifndef PS_API
#define PS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The version of this interface. Later ones only add functions and result codes: no struct below
 * ever changes. A binding checks that ps_version() is at least the one that it was written for. */
#define PS_VERSION 1
PS_API int32_t ps_version(void);

/* ---- Results ------------------------------------------------------------------------------- */

/* What a call returns: one of these codes. */
typedef int32_t ps_result;
enum {
    PS_OK = 0,
    /* A NaN, an infinity or a mask that allows nothing. Unlike the codes below, the call has done
     * its work: every agent has an action. That agent's episode is not learned from. */
    PS_BAD_VALUE = 1,
    PS_BAD_ARGUMENT = 2,  /* a null pointer, or a number out of range */
    PS_UNKNOWN_AGENT = 3, /* never added, removed, or twice in one call */
    PS_OUT_OF_ORDER = 4,  /* such as finishing a job that was not begun */
    PS_NO_ROOM = 5,       /* too little memory, too small a buffer, or too many agents */
    PS_DAMAGED = 6,       /* the bytes are not a whole bundle or save */
    PS_TOO_NEW = 7,       /* a later Playsmith wrote them */
    PS_MISMATCH = 8,      /* a save of another bundle, or observations of another size */
    PS_UNSUPPORTED = 9,   /* this bundle cannot do that */
    PS_NO_SAVE = 10,      /* playsmith_system.h: the folder has no save */
    PS_FILE_ERROR = 11    /* playsmith_system.h: a file could not be read or written */
};

/* One kind of character, as ps_open gives it. */
typedef struct ps_behavior ps_behavior;

/* The cause of the latest result other than PS_OK, and what to do about it, in English. Never null.
 * Calls that take a const behavior set none. A message lives as long as the library is loaded. */
PS_API const char *ps_message(const ps_behavior *behavior);

/* ---- Opening ------------------------------------------------------------------------------- */

/* How a bundle is opened. These decide how much memory it needs. */
typedef struct ps_options {
    uint64_t seed;      /* the same seed and calls give the same play on one kind of processor */
    int32_t max_agents; /* the most that exist at once, from 1 to 65,536. The default is 32 */
    int32_t frozen;   /* not 0: play as if paused, with no memory for learning. Saves still load */
    int32_t jobs;     /* not 0: make room for ps_begin_job, to learn on another thread */
    int32_t portable; /* not 0: use no vector instructions beyond those of every processor */
} ps_options;

/* Start from these, and change the fields that you need. */
PS_API ps_options ps_default_options(void);

/* The size of the block that ps_open needs. `bundle` is the content of the file that
 * `playsmith bundle --out NAME.playsmith` wrote, of at most 2 GB. Null `options` are the defaults.
 * `message` may be null; otherwise it is set to the cause of a failure. */
PS_API ps_result ps_memory_needed(const void *bundle, size_t bundle_size, const ps_options *options,
                                  size_t *memory_size, const char **message);

/* Opens a bundle inside `memory`, which may have any alignment and content, and must not move.
 * The bundle's own bytes are not needed afterwards. There is nothing to close: when no job is
 * running, free the memory. */
PS_API ps_result ps_open(const void *bundle, size_t bundle_size, const ps_options *options,
                         void *memory, size_t memory_size, ps_behavior **behavior,
                         const char **message);

/* ---- What the behavior sees and does ------------------------------------------------------- */

/* One part of an agent's observations. */
typedef struct ps_sensor {
    const char *name; /* UTF-8 */
    int32_t rank;     /* 1: a vector. 2: entities, and the values of each. 3: an image */
    int32_t shape[3]; /* an image is channels, height, width, with values from 0 to 1 */
    int32_t offset;   /* where its values begin among an agent's observations */
    int32_t size;     /* how many there are */
} ps_sensor;

/* The sizes of a bundle's observations and actions. Check them once against the game's arrays. */
typedef struct ps_spec {
    const char *name;        /* of the behavior, UTF-8 */
    const char *save_prefix; /* how the names of this bundle's save files begin */
    const ps_sensor *sensors;
    const int32_t *branches; /* the number of choices in each discrete branch */
    int32_t sensor_count;
    int32_t observation_size; /* all the sensors' values, one after another */
    int32_t continuous_size;
    int32_t branch_count;
    int32_t mask_size; /* all the branches' choices, one after another */
    int32_t learns;    /* 0 if it is frozen */
    int32_t teachable; /* 1 if it learns by copying a teacher, and not from rewards */
} ps_spec;

/* The spec, which lives in the behavior's memory. Null for a null behavior. */
PS_API const ps_spec *ps_get_spec(const ps_behavior *behavior);

/* ---- Agents -------------------------------------------------------------------------------- */

/* One character's id, never 0. The id of a removed agent is refused, even after another has taken
 * its place. */
typedef uint32_t ps_agent;

/* Adds a character, at any time, and sets `agent` to its id. PS_NO_ROOM beyond `max_agents`. */
PS_API ps_result ps_add_agent(ps_behavior *behavior, ps_agent *agent);

/* Removes a character. What it has done so far is still learned from. If it died, call
 * ps_end_episodes first. */
PS_API ps_result ps_remove_agent(ps_behavior *behavior, ps_agent agent);

/* Breaks off every open episode, as when a level is reloaded. They count as neither won nor lost.
 */
PS_API ps_result ps_abandon_episodes(ps_behavior *behavior);

/* What ps_decide reads and writes. Each array has one row for each of `count` agents. An array with
 * no elements may be null. */
typedef struct ps_decisions {
    int32_t count;
    int32_t observation_size; /* as the game has it. It must be the spec's */
    const ps_agent *agents;
    const float *observations;
    const float *rewards;  /* earned since the agent's last decision. Null means none */
    const uint8_t *masks;  /* mask_size for each agent, not 0 where allowed. Null allows all */
    const uint8_t *taught; /* not 0 where the two arrays below hold a teacher's action. Or null */
    float *continuous;     /* gets continuous_size values from -1 to 1 for each agent */
    int32_t *discrete;     /* gets one choice from each branch for each agent */
} ps_decisions;

/* Chooses actions. One call for many agents is much faster than a call for each. An agent's first
 * decision begins an episode. */
PS_API ps_result ps_decide(ps_behavior *behavior, const ps_decisions *decisions);

/* What ps_end_episodes reads, with one row for each of `count` agents in each array. */
typedef struct ps_endings {
    int32_t count;
    int32_t observation_size;
    const ps_agent *agents;
    const float *observations; /* the last ones, from before the game starts again */
    const float *rewards;      /* earned since the agent's last decision. Null means none */
    const uint8_t *masks;      /* null if they are not known */
    const uint8_t *truncated;  /* not 0 where time ran out, and the task had not ended. Or null */
    /* 1 where the agent won, 0 where it lost, 0.5 for a draw. Where it is negative, or the array
     * is null, a win is a last reward above 0. */
    const float *results;
} ps_endings;

/* Ends episodes. An agent that has not decided since its last one ended is passed over. */
PS_API ps_result ps_end_episodes(ps_behavior *behavior, const ps_endings *endings);

/* ---- Learning within a frame --------------------------------------------------------------- */

/* Seconds since any fixed moment. */
typedef double ps_clock(void *context);

/* Learns until nothing is due, or until another slice would end after `deadline` by `clock`. The
 * behaviors take turns, so they share one budget. A slice is some tens of microseconds, whatever
 * the network's size, and each call does at least one if any is due. Only the first slice after
 * opening, loading, a reset or a restore is longer: it copies the weights. A null clock means no
 * limit, which makes a seeded game reproducible.
 *
 * Agents keep their weights until an update is whole. A game that outruns its budget gets fewer
 * updates, and not slower frames. An update that gives a NaN is discarded and counted. */
PS_API ps_result ps_learn(ps_behavior *const *behaviors, int32_t count, ps_clock *clock,
                          void *context, double deadline);

/* Does one slice, for a binding that cannot pass a callback. Returns 1 if there was work. */
PS_API int32_t ps_learn_slice(ps_behavior *behavior);

/* ---- Learning on the engine's own thread --------------------------------------------------- */

/* Open with `jobs`. Then, on the game's thread:
 *
 *     if (the worker has finished) ps_finish_job(boss);
 *     if (the worker is idle && ps_begin_job(boss)) have the worker call ps_run_job(boss);
 *
 * ps_run_job touches nothing that other calls do, so the game may go on calling all of them, though
 * ps_learn refuses a behavior that has a job. The engine's own way of starting and awaiting a job
 * is all the locking that is needed. */

/* Returns 1 if an update was due and has become a job. It copies the weights and the minibatches.
 */
PS_API int32_t ps_begin_job(ps_behavior *behavior);
/* Does the update. Call it on any thread, once for each job. It sets no message. */
PS_API ps_result ps_run_job(ps_behavior *behavior);
/* The agents take the new weights, even if paused, unless there has been a load, a reset or a
 * restore since the job began. */
PS_API ps_result ps_finish_job(ps_behavior *behavior);

/* ---- Controls ------------------------------------------------------------------------------ */

/* Paused agents neither learn nor explore. */
PS_API ps_result ps_set_paused(ps_behavior *behavior, int32_t paused);

/* Holds the character near this share of wins, from 0 to 1, by easing off in ways that look like
 * play. PS_NO_TARGET, the default, has it play its best. */
#define PS_NO_TARGET (-1.0F)
PS_API ps_result ps_set_target_win_rate(ps_behavior *behavior, float target);

/* The share of decisions that are the policy's own, from 0 to 1. The rest are random. */
PS_API ps_result ps_set_difficulty(ps_behavior *behavior, float difficulty);

/* Goes back to the bundle's own weights, with no experience. Agents and controls stay. */
PS_API ps_result ps_reset(ps_behavior *behavior);

/* How a behavior's learning is going. */
typedef struct ps_stats {
    int64_t steps;            /* decisions learned from, those before shipping included */
    int64_t player_steps;     /* those since shipping */
    int64_t updates;          /* gradient steps, counted as `steps` is */
    int64_t episodes;         /* that have ended in the game */
    int64_t dropped_episodes; /* for a bad value */
    int64_t rolled_back;      /* updates that gave a NaN */
    int64_t outliers;         /* observations and rewards clipped for being far larger than usual */
    int64_t restores;         /* returns to the last good weights, because play had declined */
    double mean_reward;       /* of the latest 100 episodes. NaN before the first */
    double win_rate;          /* of the latest episodes. NaN before the first */
    double drift;             /* how far play is from the shipped policy's. NaN if not measured */
    double ease;              /* how much it holds back for the target: 0 is not at all */
    double target_win_rate;
    double difficulty;
    int32_t paused;
    int32_t metric_count;
} ps_stats;

/* Fills `stats` with the figures as of now. */
PS_API ps_result ps_get_stats(const ps_behavior *behavior, ps_stats *stats);

/* One of the latest update's `metric_count` figures, such as "value_loss". */
PS_API ps_result ps_get_metric(const ps_behavior *behavior, int32_t index, const char **name,
                               double *value);

/* ---- Saves --------------------------------------------------------------------------------- */

/* A save is the same bytes that Playsmith's Python host reads and writes. It has a checksum, so a
 * torn one is refused whole. Never write over a player's only save: keep the one before, and load
 * that if the newest is refused. playsmith_system.h does so for a folder. */

/* Sets `least` to the size of a save with no experience, and `most` to its size with all that is
 * held now. Either may be null. */
PS_API ps_result ps_save_size(const ps_behavior *behavior, size_t *least, size_t *most);

/* Writes a save, with as much of the newest experience as fits in `capacity`. Its time grows with
 * its size, so save between fights. A frozen behavior holds no experience. */
PS_API ps_result ps_save(ps_behavior *behavior, void *buffer, size_t capacity, size_t *size);

/* Whether these bytes are a whole save: PS_OK, PS_DAMAGED or PS_TOO_NEW. It may be any bundle's. */
PS_API ps_result ps_check_save(const void *save, size_t size);

/* Goes on from a save of this bundle, or of an older one that it upgrades. Open episodes are
 * abandoned. `note` may be null; otherwise it is set to a sentence on what was kept. */
PS_API ps_result ps_load(ps_behavior *behavior, const void *save, size_t size, const char **note);

/* How the names of the save files of older bundles that this one upgrades begin, the newest bundle
 * first. Null past the last. */
PS_API const char *ps_older_save_prefix(const ps_behavior *behavior, int32_t index);

/* Writes what has been learned as an ordinary .onnx policy. `size` is set even if `capacity` is too
 * small, so a first call with no buffer gives it. */
PS_API ps_result ps_freeze(ps_behavior *behavior, void *buffer, size_t capacity, size_t *size);

#ifdef __cplusplus
}
#endif
#endif
