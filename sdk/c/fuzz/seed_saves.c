/* Writes the save fuzzer's first inputs. Usage: seed_saves FOLDER BUNDLE... */
#include "../tests/game.h"
#include "playsmith_system.h"

#include <stdlib.h>

int main(int count, char **words) {
    for (int i = 2; i < count; i++) {
        ps_options options = {.max_agents = 4};
        ps_saves saves = ps_saves_in(words[1]);
        bytes bundle = read_whole(words[i]);
        game g = open_game(bundle, options);
        free(bundle.data);
        for (int frame = 0; frame <= 60; frame++) {
            CHECK(play_frame(&g, NULL) == PS_OK);
            CHECK(ps_learn(&g.behavior, 1, NULL, NULL, 0) == PS_OK);
            if (frame % 30 == 0) CHECK(ps_save_next(g.behavior, &saves) == PS_OK);
        }
        close_game(&g);
    }
    return 0;
}
