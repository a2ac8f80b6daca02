// Two hovercraft join. One flies into the wall, and the other shoots it down.
//
//   hover_server dev --level floor.obj --spawn 0,0,0
//   hover_client floor.obj GRANT_FOR_PLAYER_1 GRANT_FOR_PLAYER_2
#include "check.h"
#include "hover.h"

static MyriadClient *clients[2];
static HoverInput inputs[2];
static HoverState states[2];

static void run_frames(void) {
    for (int i = 0; i < 2; i++) {
        MyriadEvent event;
        while (GOT(myriad_client_poll(clients[i], &event, sizeof event))) {}
        GOT(myriad_client_frame(clients[i], &inputs[i], sizeof inputs[i]));
        GOT(myriad_client_state(clients[i], &states[i], sizeof states[i]));
    }
    wait_for_frame();
}

#define PLAY_UNTIL(condition) do run_frames(); while (!(condition))

int main(int argc, char **argv) {
    CHECK(argc == 4);
    MyriadGame *game;
    MyriadOptions options = {0};
    CHECK(GOT(myriad_game_from_rules(&HOVER_RULES, sizeof HOVER_RULES, &game)));
    CHECK(GOT(myriad_level_load(argv[1], NULL, 0, &options.level)));
    for (int i = 0; i < 2; i++)
        CHECK(GOT(myriad_client_connect(game, argv[2 + i], &options, sizeof options, &clients[i])));
    PLAY_UNTIL(states[0].hull == 90 && states[1].hull == 90);

    inputs[1].thrust = 1;
    PLAY_UNTIL(states[1].body.position.x > 1000);
    CHECK(states[1].body.velocity[0] == 15000);
    // What the other client draws is what the server's copy of the step made of it: afloat at 2 m, and
    // a radius short of the wall.
    MyriadPose seen;
    PLAY_UNTIL(find_player(clients[0], 2, &seen) && seen.position.x > 19450 && seen.position.y > 1980);
    CHECK(seen.position.x <= 19500 && seen.position.y <= 2000 && seen.position.z == 0);
    puts("flew");

    PLAY_UNTIL(states[0].body.position.y > 1980);
    inputs[0].fire = 1;
    PLAY_UNTIL(states[1].hull < 90);
    CHECK(states[1].hull % 30 == 0);
    HoverShallow shown;
    PLAY_UNTIL(GOT(myriad_client_shallow(clients[0], 2, &shown, sizeof shown)) && shown.hull < 90);
    PLAY_UNTIL(states[0].kills > 0);
    inputs[0].fire = 0;
    PLAY_UNTIL(states[1].lives > 1);
    puts("shot down, and respawned");

    for (int i = 0; i < 2; i++) {
        MyriadStatistics statistics;
        CHECK(GOT(myriad_client_statistics(clients[i], &statistics, sizeof statistics)));
        CHECK(statistics.inputs_applied > 50);
        printf("%llu mispredictions\n", (unsigned long long)statistics.mispredictions);
        myriad_client_free(clients[i]);
    }
    myriad_level_free(options.level);
    myriad_game_free(game);
    return 0;
}
