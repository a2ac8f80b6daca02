// Two players of the sample shooter join, see each other and move, and one kills the other.
//
//   myriad dev --level floor.obj --spawn 0,0,0
//   duel floor.obj GRANT_FOR_PLAYER_1 GRANT_FOR_PLAYER_2 ANOTHER_GRANT_FOR_PLAYER_2 RECORDING
#include <string.h>

#include "check.h"

typedef struct {
    MyriadClient *client;
    MyriadShooterInput input;
    MyriadShooterState state;
    uint64_t id, last_hit, last_death[2];
    int logins, shots, has_rule_book;
} Player;

static Player hunter, quarry;

static void take_event(Player *player, const MyriadEvent *event) {
    switch (event->kind) {
    case MYRIAD_EVENT_KIND_PLAYING:
        player->id = event->entity;
        player->logins++;
        break;
    case MYRIAD_EVENT_KIND_HIT:
        player->last_hit = event->entity;
        break;
    case MYRIAD_EVENT_KIND_RULE_BOOK:
        player->has_rule_book = event->data_size > 7 && memcmp(event->data, "[rifle]", 7) == 0;
        break;
    case MYRIAD_EVENT_KIND_EFFECT:
        if (event->effect == MYRIAD_EFFECT_DEATH && event->data_size == sizeof player->last_death)
            memcpy(player->last_death, event->data, event->data_size);
        break;
    default:
        break;
    }
}

static void run_frame(Player *player) {
    MyriadEvent event;
    while (GOT(myriad_client_poll(player->client, &event, sizeof event)))
        take_event(player, &event);
    GOT(myriad_client_frame(player->client, &player->input, sizeof player->input));
    MyriadShooterShot shot;
    while (GOT(myriad_client_next_action(player->client, &shot, sizeof shot)))
        player->shots++;
    GOT(myriad_client_state(player->client, &player->state, sizeof player->state));
}

#define PLAY_UNTIL(condition) \
    do { run_frame(&hunter), run_frame(&quarry), wait_for_frame(); } while (!(condition))

static void join(const char *level_file, char **grants) {
    CHECK(myriad_abi_version() == MYRIAD_ABI_VERSION);
    MyriadGame *game = myriad_game_shooter();
    MyriadOptions options = {0};
    CHECK(myriad_level_load("missing.obj", NULL, 0, &options.level) == MYRIAD_STATUS_LEVEL);
    CHECK(GOT(myriad_level_load(level_file, NULL, 0, &options.level)));
    CHECK(GOT(myriad_client_connect(game, grants[0], &options, sizeof options, &hunter.client)));
    CHECK(GOT(myriad_client_connect(game, grants[1], &options, sizeof options, &quarry.client)));
    myriad_level_free(options.level);
    myriad_game_free(game);
    PLAY_UNTIL(hunter.logins && quarry.logins && hunter.has_rule_book);
    CHECK(hunter.id == 1 && quarry.id == 2 && quarry.state.health == 100);

    const MyriadLevel *level;
    MyriadLevelPiece piece;
    size_t pieces;
    CHECK(GOT(myriad_client_level(hunter.client, &level)));
    CHECK(GOT(myriad_level_pieces(level, &piece, sizeof piece, 1, &pieces)));
    CHECK(pieces == 1 && piece.triangle_count == 4 && piece.vertices[0] == -30.0);
    puts("joined");
}

// The hunter sees the quarry by way of the servers alone, so they have moved it too.
static MyriadPose move_and_see(void) {
    MyriadPose seen;
    quarry.input.controls.aim = myriad_aim_from_degrees(90, 0);
    quarry.input.controls.forward = 127;
    PLAY_UNTIL(quarry.state.body.position.z < -8000);
    quarry.input.controls.forward = 0;
    PLAY_UNTIL(quarry.state.body.velocity[2] == 0);
    CHECK(abs(quarry.state.body.position.x) < 10);
    puts("moved");
    PLAY_UNTIL(find_player(hunter.client, 2, &seen) && abs(seen.position.z - quarry.state.body.position.z) <= 10);
    CHECK(seen.aim.yaw == 16384 && !find_player(hunter.client, 1, &seen));
    puts("seen");
    return seen;
}

static void shoot(MyriadPose target) {
    target.position.y += 1100;
    hunter.input.controls.aim = myriad_aim_along(metres_between(hunter.state.eye, target.position));
    hunter.input.fire = 1;
    MyriadShooterShallow shown = {100};
    PLAY_UNTIL(GOT(myriad_client_shallow(hunter.client, 2, &shown, sizeof shown)) && shown.health == 0);
    hunter.input.fire = 0;
    PLAY_UNTIL(hunter.state.kills == 1 && quarry.state.killer == 1 && hunter.last_hit == 2);
    CHECK(hunter.shots >= 4);

    MyriadStatistics statistics;
    PLAY_UNTIL(GOT(myriad_client_statistics(hunter.client, &statistics, sizeof statistics)) &&
               statistics.hits_confirmed >= 4 && hunter.last_death[0] == 2);
    CHECK(hunter.last_death[1] == 1 && statistics.shots == (uint64_t)hunter.shots);
    puts("shot");
}

// A grant is good for one login.
static void reconnect(const char *used, const char *fresh) {
    MyriadEvent event;
    MyriadStatus status;
    CHECK(GOT(myriad_client_reconnect(quarry.client, used)));
    while ((status = myriad_client_poll(quarry.client, &event, sizeof event)) >= 0)
        run_frame(&hunter), wait_for_frame();
    MyriadConnection connection;
    CHECK(GOT(myriad_client_connection(quarry.client, &connection, sizeof connection)));
    CHECK(status == MYRIAD_STATUS_LOGIN && connection.reason == MYRIAD_REASON_GRANT && connection.retry);
    CHECK(GOT(myriad_client_reconnect(quarry.client, fresh)));
    PLAY_UNTIL(quarry.logins == 2);
    puts("reconnected");
}

int main(int argc, char **argv) {
    CHECK(argc == 6);
    join(argv[1], argv + 2);
    CHECK(GOT(myriad_client_record(hunter.client, argv[5])));
    shoot(move_and_see());
    CHECK(GOT(myriad_client_stop_recording(hunter.client)));
    reconnect(argv[3], argv[4]);
    myriad_client_free(quarry.client);
    myriad_client_free(hunter.client);
    return 0;
}
