// A game in C: hovercraft that glide at one speed, float 2 m above the ground, and carry a cannon.
#ifndef HOVER_H
#define HOVER_H

#include "myriad.h"

typedef struct {
    MyriadAim aim;
    uint8_t thrust, fire;
} HoverInput;

typedef struct {
    MyriadBody body;
    MyriadAim aim;
    uint32_t cooldown_us;
    uint16_t hull, kills;
    uint32_t lives;
} HoverState;

typedef struct {
    uint16_t hull;
} HoverShallow;

extern const MyriadRules HOVER_RULES;

#endif
