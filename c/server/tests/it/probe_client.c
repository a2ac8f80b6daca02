// `probe_client LEVEL SCENE` plays one scene. It prints what it needs done, and reads each answer.
#include <string.h>

#include "check.h"
#include "probe.h"

typedef struct {
    MyriadClient *client;
    MyriadControls input;
    ProbeState state;
    MyriadStatus status;
    MyriadConnection connection;
    int grants_wanted, relinks;
    char message[16];
} Player;

static MyriadGame *game;
static MyriadOptions options;
static Player a, b;

static const char *ask(const char *request) {
    static char answer[4096];
    puts(request);
    fflush(stdout);
    CHECK(fgets(answer, sizeof answer, stdin) != NULL);
    return answer;
}

static void join(Player *player, const char *request) {
    CHECK(GOT(myriad_client_connect(game, ask(request), &options, sizeof options, &player->client)));
}

static void run_frame(Player *player) {
    MyriadEvent event;
    if (!player->client)
        return;
    while ((player->status = myriad_client_poll(player->client, &event, sizeof event)) == MYRIAD_STATUS_OK) {
        player->grants_wanted += event.kind == MYRIAD_EVENT_KIND_GRANT_WANTED;
        player->relinks += event.kind == MYRIAD_EVENT_KIND_RELINKED;
        if (event.kind == MYRIAD_EVENT_KIND_MESSAGE && event.data_size < sizeof player->message)
            memcpy(player->message, event.data, event.data_size);
    }
    CHECK(GOT(myriad_client_connection(player->client, &player->connection, sizeof player->connection)));
    GOT(myriad_client_frame(player->client, &player->input, sizeof player->input));
    GOT(myriad_client_state(player->client, &player->state, sizeof player->state));
}

#define PLAY_UNTIL(condition) do { run_frame(&a), run_frame(&b), wait_for_frame(); } while (!(condition))
#define IS(player, name) ((player).connection.phase == MYRIAD_PHASE_##name)

static void walk(void) {
    flush_to_zero();
    join(&a, "join {\"player\": 1}");
    a.input.forward = 127;
    MyriadStatistics statistics;
    PLAY_UNTIL(a.state.body.position.x > 3000 &&
               GOT(myriad_client_statistics(a.client, &statistics, sizeof statistics)) && statistics.inputs_applied > 20);
    CHECK(a.state.body.velocity[0] == 6000 && a.state.body.grounded);
    CHECK(a.state.faded_bits == 4 && statistics.mispredictions == 0);
    CHECK(fade() == 0);
}

static void talk(void) {
    join(&a, "join {\"player\": 2}");
    PLAY_UNTIL(IS(a, PLAYING));
    CHECK(GOT(myriad_client_send(a.client, (const uint8_t *)"live", 4)));
    PLAY_UNTIL(a.message[0]);
    CHECK(strcmp(a.message, "evil2") == 0);
}

// Whether the one object in view is at `x`.
static int sees_only(MyriadObject *object, int32_t x) {
    size_t count;
    GOT(myriad_client_objects(a.client, object, sizeof *object, 1, &count));
    return count == 1 && object->pose.position.x == x;
}

static void watch(void) {
    CHECK(!strstr(ask("db {\"op\":\"put\",\"id\":70,\"position\":[-350,1,0],\"shape\":{\"sphere\":0.5}}"), "error"));
    CHECK(!strstr(ask("db {\"op\":\"put\",\"id\":71,\"position\":[350,1,0],\"shape\":{\"sphere\":2}}"), "error"));
    join(&a, "join {\"player\": 3, \"seat\": \"spectator\"}");
    MyriadObject object;
    PLAY_UNTIL(GOT(myriad_client_set_camera(a.client, &(MyriadPose){.position.x = -350000})) && sees_only(&object, -350000));
    CHECK(object.id == 70 && object.shape == MYRIAD_SHAPE_SPHERE && object.half_extents.y == 0.5f);
    CHECK(GOT(myriad_client_set_camera(a.client, &(MyriadPose){.position.x = 350000})));
    PLAY_UNTIL(sees_only(&object, 350000));
    CHECK(object.id == 71 && object.half_extents.y == 2);
}

static void dismissed(void) {
    options.rejoin = 1;
    join(&a, "join {\"player\": 4}");
    PLAY_UNTIL(IS(a, PLAYING));
    join(&b, "join {\"player\": 4}");
    PLAY_UNTIL(IS(a, ENDED) && IS(b, PLAYING));
    CHECK(a.status == MYRIAD_STATUS_DISCONNECTED && a.connection.reason == MYRIAD_REASON_REPLACED && !a.connection.retry);
    CHECK(strstr(ask("kick {\"player\": 4}"), "true") != NULL);
    PLAY_UNTIL(IS(b, ENDED));
    CHECK(b.connection.reason == MYRIAD_REASON_KICKED && !b.connection.retry);
    CHECK(a.grants_wanted + b.grants_wanted == 0);
    CHECK(myriad_client_offer_grant(b.client, ask("join {\"player\": 4}")) == MYRIAD_STATUS_EMPTY);
}

static void refused(void) {
    join(&a, "join {\"player\": 5}");
    PLAY_UNTIL(!IS(a, JOINING));
    CHECK(a.status == MYRIAD_STATUS_LOGIN && a.connection.reason == MYRIAD_REASON_GAME && !a.connection.retry);
}

static void crash(void) {
    options.rejoin = 1;
    join(&a, "join {\"player\": 6}");
    options.rejoin = 0;
    options.timeout_ms = 3000;
    join(&b, "join {\"player\": 7}");
    PLAY_UNTIL(IS(a, PLAYING) && IS(b, PLAYING));
    ask("crash now");
    PLAY_UNTIL(a.grants_wanted && IS(b, ENDED));
    CHECK(IS(a, RELINKING) && a.connection.reason == MYRIAD_REASON_TIMED_OUT && !a.connection.retry);
    CHECK(b.connection.reason == MYRIAD_REASON_TIMED_OUT && b.connection.retry && !b.grants_wanted);
    CHECK(GOT(myriad_client_offer_grant(a.client, ask("join {\"player\": 6}"))));
    CHECK(GOT(myriad_client_reconnect(b.client, ask("join {\"player\": 7}"))));
    MyriadPose seen;
    PLAY_UNTIL(a.relinks == 1 && IS(a, PLAYING) && IS(b, PLAYING) && find_player(b.client, 6, &seen));
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
#define SCENE(name) (strcmp(argv[2], #name) == 0)
    MyriadRules rules = PROBE_RULES;
    rules.version += SCENE(version);
    rules.input_size += SCENE(input);
    rules.state_size += SCENE(state);
    rules.shallow_size += SCENE(shallow);
    CHECK(GOT(myriad_game_from_rules(&rules, sizeof rules, &game)));
    CHECK(GOT(myriad_level_load(argv[1], NULL, 0, &options.level)));
    if (SCENE(walk)) walk();
    else if (SCENE(talk)) talk();
    else if (SCENE(watch)) watch();
    else if (SCENE(dismissed)) dismissed();
    else if (SCENE(crash)) crash();
    else refused();
    myriad_client_free(a.client);
    myriad_client_free(b.client);
    return 0;
}
