/* Tests of the public interface.
 *
 *     tests [--thorough] [--only TEXT] SCRATCH_FOLDER BUNDLE...
 *
 * bundles.py writes the bundles. SCRATCH_FOLDER must not exist. TEXT is a part of the lines that it
 * prints, which name a bundle and a test. It stops at the first failure.
 */
#include "tests.h"

const char *bundle_path, *scratch;
bytes all_bundles[32];
int thorough;

int is_sentence(const char *message) {
    return message && strlen(message) > 10 && strchr(message, ' ');
}

void expect(const ps_behavior *behavior, ps_result wanted, ps_result result, const char *file,
            int line, const char *call) {
    char what[400];
    snprintf(what, sizeof what, "%s gave %d, and not %d", call, (int)result, (int)wanted);
    if (result != wanted) give_up(file, line, what, ps_message(behavior));
    if (result && !is_sentence(ps_message(behavior))) give_up(file, line, call, "no message");
}

ps_options test_options(void) {
    ps_options options = ps_default_options();
    options.seed = 7;
    options.max_agents = AGENTS;
    return options;
}

ps_stats stats_of(const game *g) {
    ps_stats stats;
    EXPECT(g, PS_OK, ps_get_stats(g->behavior, &stats));
    return stats;
}

bytes save_of(const game *g) {
    size_t most = 0;
    EXPECT(g, PS_OK, ps_save_size(g->behavior, NULL, &most));
    bytes save = {allocate(most), 0};
    EXPECT(g, PS_OK, ps_save(g->behavior, save.data, most, &save.size));
    CHECK(save.size == most);
    return save;
}

static uint32_t crc_of_version(double version) {
    uint8_t text[15] = "version";
    uint32_t rest = ~0U;
    memcpy(text + 7, &version, sizeof version);
    for (size_t bit = 0; bit < 8 * sizeof text; bit++) {
        rest = (rest >> 1U) ^ ((rest ^ (text[bit / 8] >> bit % 8)) & 1U ? 0xEDB88320U : 0);
    }
    return ~rest;
}

/* Its data begins with the checksum, which is a sum of each array's CRC, and the version. */
void postdate(bytes save) {
    uint64_t header = 0;
    double numbers[2];
    memcpy(&header, save.data, sizeof header);
    memcpy(numbers, save.data + sizeof header + header, sizeof numbers);
    numbers[0] = (uint32_t)numbers[0] - crc_of_version(numbers[1]) + crc_of_version(numbers[1] + 1);
    numbers[1]++;
    memcpy(save.data + sizeof header + header, numbers, sizeof numbers);
}

int same_bytes(bytes left, bytes right) {
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

float play(game *g, int frames) {
    float sum = 0;
    for (int frame = 0; frame < frames; frame++) {
        float reward = 0;
        EXPECT(g, PS_OK, play_frame(g, &reward));
        if (g->spec->learns) EXPECT(g, PS_OK, ps_learn(&g->behavior, 1, NULL, NULL, 0));
        sum += reward;
    }
    return sum / (float)frames;
}

game trained_game(bytes bundle, ps_options options) {
    game g = open_game(bundle, options);
    for (int frame = 0; stats_of(&g).updates < 2; frame++) {
        CHECK(frame < 1000);
        play(&g, 1);
    }
    play(&g, 3);
    return g;
}

void earn_an_update(game *g) {
    for (int frame = 0; frame < 100 / g->count; frame++) EXPECT(g, PS_OK, play_frame(g, NULL));
}

static void check_same_actions(const game *left, const game *right) {
    for (int32_t i = 0; i < left->count * left->spec->branch_count; i++) {
        CHECK(left->discrete[i] == right->discrete[i]);
    }
    for (int32_t i = 0; i < left->count * left->spec->continuous_size; i++) {
        CHECK(left->continuous[i] == right->continuous[i]);
    }
}

void check_alike(game *left, game *right) {
    right->random = left->random;
    memcpy(right->rewards, left->rewards, (size_t)left->count * sizeof(float));
    for (int frame = 0; frame < 24; frame++) {
        play(left, 1);
        play(right, 1);
        check_same_actions(left, right);
    }
    bytes saves[] = {save_of(left), save_of(right)};
    CHECK(same_bytes(saves[0], saves[1]));
    free(saves[0].data);
    free(saves[1].data);
    close_game(left);
    close_game(right);
}

void check_same_policy(game *left, game *right) {
    game *both[] = {left, right};
    for (int i = 0; i < 2; i++) {
        EXPECT(both[i], PS_OK, ps_set_paused(both[i]->behavior, 1));
        EXPECT(both[i], PS_OK, ps_abandon_episodes(both[i]->behavior));
        both[i]->random = 99;
        both[i]->teaching = 0;
    }
    for (int frame = 0; frame < 8; frame++) {
        play(left, 1);
        play(right, 1);
        check_same_actions(left, right);
    }
}

size_t next_position(size_t position, size_t size) {
    size_t edge = 80, stride = size / 100 | 1;
    if (thorough || position < edge || position + edge >= size) return position + 1;
    return position + stride + edge < size ? position + stride : size - edge;
}

/* Returns how many it ran. */
static int run_tests(bytes bundle, const char *root, const char *only) {
    const test *const suites[] = {opening_tests, agent_tests,  learning_tests,
                                  save_tests,    folder_tests, NULL};
    static char title[1024], folder[1024];
    static int folders;
    int ran = 0;
    for (size_t suite = 0; suites[suite]; suite++) {
        for (const test *each = suites[suite]; each->run; each++) {
            snprintf(title, sizeof title, "%s: %s", bundle_path, each->name);
            if (!strstr(title, only)) continue;
            snprintf(folder, sizeof folder, "%s/%d", root, ++folders);
            scratch = folder;
            puts(title);
            fflush(stdout);
            each->run(bundle);
            ran++;
        }
    }
    return ran;
}

int main(int count, char **words) {
    const char *only = "";
    int at = 1, passed = 0;
    for (; at + 1 < count && words[at][0] == '-'; at++) {
        if (strcmp(words[at], "--thorough") == 0) thorough = 1;
        if (strcmp(words[at], "--only") == 0) only = words[++at];
    }
    char **paths = words + at + 1;
    CHECK(count > at + 1 && count - at <= (int)COUNT(all_bundles));
    for (int i = 0; paths[i]; i++) all_bundles[i] = read_whole(paths[i]);
    for (int i = 0; paths[i]; i++) {
        bundle_path = paths[i];
        passed += run_tests(all_bundles[i], words[at], only);
    }
    printf("%d tests passed\n", passed);
    return passed ? 0 : 1;
}
