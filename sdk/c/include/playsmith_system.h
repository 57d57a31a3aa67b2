/* A clock and files for Playsmith, on Windows, Linux, macOS, Android and iOS.
 *
 * This companion is optional. Unlike the library it calls malloc and the operating system, so it is
 * not among the ready-made binaries: compile system/playsmith_system.c with the game.
 *
 *     ps_saves saves = ps_saves_in(player_folder);
 *     ps_open_file("boss.playsmith", NULL, &boss, &memory, &message);
 *     ps_load_newest(boss, &saves);
 *     each frame: ps_learn(&boss, 1, ps_system_clock, NULL, ps_system_clock(NULL) + 0.001);
 *     ps_save_next(boss, &saves);
 *     free(memory);
 *
 * Paths are UTF-8 on every system.
 */
#ifndef PLAYSMITH_SYSTEM_H
#define PLAYSMITH_SYSTEM_H

#include "playsmith.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A ps_clock that never goes back. It ignores `context`. */
double ps_system_clock(void *context);

/* Opens the file that `playsmith bundle --out NAME.playsmith` wrote, in one block from malloc. Free
 * `*memory` when the behavior is no longer needed. After a failure both are null, and `message`,
 * which may itself be null, is set to the cause. */
ps_result ps_open_file(const char *path, const ps_options *options, ps_behavior **behavior,
                       void **memory, const char **message);

/* One behavior's saves: the files `<save_prefix><number>.safetensors` of a folder, as Playsmith's
 * Python host also keeps them. Other behaviors, and other copies of the game, may use the folder at
 * the same time. */
typedef struct ps_saves {
    const char *folder;
    size_t max_size;     /* of one file. The oldest experience is left out to fit. 0 is no limit */
    const char *message; /* why the latest call failed, or what a load kept. Never null */
    /* The numbers of the first and last saves that loading has passed over, or 0. They are not
     * deleted, since they may only have been locked. */
    uint64_t first_passed_over, last_passed_over;
} ps_saves;

/* The saves in `folder`, which is not copied, and need not exist yet. */
ps_saves ps_saves_in(const char *folder);

/* Goes on from the newest save that is whole. If this bundle has no saves, it takes one of an older
 * bundle that it upgrades. No file is changed. The results:
 *
 *     PS_NO_SAVE                   a new player
 *     PS_MISMATCH                  the behavior's only saves were made with another network
 *     PS_TOO_NEW                   a later Playsmith wrote the newest, so those before are stale
 *     PS_DAMAGED, PS_FILE_ERROR    no save could be used. This is the newest one's fault
 *
 * After any of them the behavior is as it was, and can play, learn and save. */
ps_result ps_load_newest(ps_behavior *behavior, ps_saves *saves);

/* Writes a new save, which appears whole or not at all. Then it deletes those that are whole and
 * have three whole ones after them. It waits for the disk, so call it at a pause in play. */
ps_result ps_save_next(ps_behavior *behavior, ps_saves *saves);

#ifdef __cplusplus
}
#endif
#endif
