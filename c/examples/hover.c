// The rules of the hovercraft game. Its client and its server both link this file.
#include "hover.h"

enum { SPEED_MM = 15000, ALTITUDE_MM = 2000, STIFFNESS = 8, RELOAD_US = 200000, HULL = 90 };

static const MyriadTuning CRAFT = {.radius = 0.5f, .height = 1, .crouch_height = 1, .max_slope = 1};
static const MyriadHitbox HITBOXES[] = {
    {.from = {0, 0.5f, 0}, .to = {0, 0.5f, 0}, .radius = 0.5f, .stance = 0, .damage_percent = 150},
};

static void spawn(const void *user, void *state, MyriadPosition position) {
    (void)user;
    HoverState *craft = state;
    craft->body = (MyriadBody){.position = position};
    craft->hull = HULL;
    craft->lives++;
}

static MyriadPosition centre(const HoverState *craft) {
    MyriadPosition middle = craft->body.position;
    middle.y += 500;
    return middle;
}

static void step(const void *user, void *state, const void *input, uint32_t dt_us,
                 const MyriadLevel *level, MyriadStep *shots) {
    (void)user;
    HoverState *craft = state;
    const HoverInput *wish = input;
    if (craft->hull == 0)
        return;
    craft->aim = wish->aim;
    MyriadVector ahead = myriad_aim_direction((MyriadAim){.yaw = wish->aim.yaw});
    float speed = wish->thrust ? SPEED_MM : 0;
    craft->body.velocity[0] = (int32_t)(ahead.x * speed);
    craft->body.velocity[2] = (int32_t)(ahead.z * speed);

    MyriadLevelHit ground;
    craft->body.velocity[1] = 0;
    if (myriad_level_raycast(level, centre(craft), (MyriadVector){0, -1, 0}, 100, &ground) == MYRIAD_STATUS_OK)
        craft->body.velocity[1] = (ground.position.y + ALTITUDE_MM - craft->body.position.y) * STIFFNESS;
    myriad_body_slide(&craft->body, level, &CRAFT, sizeof CRAFT, dt_us);

    craft->cooldown_us -= craft->cooldown_us < dt_us ? craft->cooldown_us : dt_us;
    if (wish->fire && craft->cooldown_us == 0) {
        craft->cooldown_us = RELOAD_US;
        myriad_step_shoot(shots, &(MyriadShot){.origin = centre(craft), .aim = wish->aim, .range = 300, .damage = 20});
    }
}

static void pose(const void *user, const void *state, MyriadPose *out) {
    (void)user;
    const HoverState *craft = state;
    *out = (MyriadPose){craft->body.position, craft->aim, .stance = craft->hull == 0, .warp = (uint8_t)craft->lives};
}

static void shallow(const void *user, const void *state, void *out) {
    (void)user;
    ((HoverShallow *)out)->hull = ((const HoverState *)state)->hull;
}

static void idle(const void *user, void *input) {
    (void)user;
    HoverInput *wish = input;
    wish->thrust = wish->fire = 0;
}

static uint8_t is_alive(const void *user, const void *state) {
    (void)user;
    return ((const HoverState *)state)->hull > 0;
}

static void take_damage(const void *user, void *state, uint16_t damage, uint16_t kind, uint64_t source) {
    (void)user, (void)kind, (void)source;
    HoverState *craft = state;
    craft->hull -= damage < craft->hull ? damage : craft->hull;
}

static void score(const void *user, void *state, uint64_t victim) {
    (void)user, (void)victim;
    ((HoverState *)state)->kills++;
}

static void bot(const void *user, void *input, const void *state, uint64_t random, uint8_t may_fire) {
    (void)user, (void)state;
    HoverInput *wish = input;
    wish->aim.yaw += random % 1024;
    wish->thrust = 1;
    wish->fire = may_fire;
}

const MyriadRules HOVER_RULES = {
    .name = "hover",
    .version = 1,
    .input_size = sizeof(HoverInput),
    .state_size = sizeof(HoverState),
    .shallow_size = sizeof(HoverShallow),
    .hitboxes = HITBOXES,
    .hitbox_count = sizeof HITBOXES / sizeof *HITBOXES,
    .respawn_ms = 500,
    .spawn = spawn,
    .step = step,
    .pose = pose,
    .shallow = shallow,
    .idle = idle,
    .is_alive = is_alive,
    .take_damage = take_damage,
    .score = score,
    .bot = bot,
};
