#include "probe.h"

#include <string.h>

void flush_to_zero(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)1 << 24));
#endif
}

uint32_t fade(void) {
    volatile float value = 1e-37f;
    for (int i = 0; i < 200; i++)
        value *= 0.9f;
    float faded = value;
    uint32_t bits;
    memcpy(&bits, &faded, sizeof bits);
    return bits;
}

static void spawn(const void *user, void *state, MyriadPosition position) {
    (void)user;
    ((ProbeState *)state)->body = (MyriadBody){.position = position};
}

static void step(const void *user, void *state, const void *input, uint32_t dt_us,
                 const MyriadLevel *level, MyriadStep *shots) {
    (void)user, (void)shots;
    ProbeState *walker = state;
    MyriadTuning tuning;
    myriad_tuning_default(&tuning, sizeof tuning);
    myriad_body_walk(&walker->body, level, input, &tuning, sizeof tuning, dt_us);
    walker->faded_bits = fade();
}

static void pose(const void *user, const void *state, MyriadPose *out) {
    (void)user;
    out->position = ((const ProbeState *)state)->body.position;
}

// The message backwards, and then the sender.
static size_t answer(const void *user, uint64_t player, const uint8_t *message, size_t size,
                     uint8_t *reply, size_t capacity) {
    (void)user;
    if (size >= capacity)
        return 0;
    for (size_t i = 0; i < size; i++)
        reply[i] = message[size - 1 - i];
    reply[size] = (uint8_t)('0' + player);
    return size + 1;
}

const MyriadRules PROBE_RULES = {
    .name = "probe",
    .input_size = sizeof(MyriadControls),
    .state_size = sizeof(ProbeState),
    .spawn = spawn,
    .step = step,
    .pose = pose,
    .answer = answer,
};
