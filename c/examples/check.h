// What the two sample clients share: checks that say what failed, and a frame clock.
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "myriad.h"

#define CHECK(condition) check((condition), #condition, __LINE__)
// Makes a call that must not fail, and is true unless it had nothing to give.
#define GOT(call) got((call), #call, __LINE__)

static inline void check(int holds, const char *what, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s does not hold (last error: %s)\n", line, what, myriad_last_error());
        exit(1);
    }
}

static inline int got(MyriadStatus status, const char *what, int line) {
    check(status >= 0, what, line);
    return status == MYRIAD_STATUS_OK;
}

// Stands in for drawing. It also ends a program that has waited a minute for something.
static inline void wait_for_frame(void) {
    static int frames;
    CHECK(++frames < 7500);
    nanosleep(&(struct timespec){.tv_nsec = 8000000}, NULL);
}

static inline MyriadVector metres_between(MyriadPosition from, MyriadPosition to) {
    return (MyriadVector){(to.x - from.x) / 1000.0f, (to.y - from.y) / 1000.0f, (to.z - from.z) / 1000.0f};
}

// Whether `client` draws the player `id`, and where.
static inline int find_player(const MyriadClient *client, uint64_t id, MyriadPose *pose) {
    MyriadPlayer players[64];
    size_t count;
    GOT(myriad_client_players(client, players, sizeof *players, 64, &count));
    for (size_t i = 0; i < count && i < 64; i++) {
        if (players[i].id == id) {
            *pose = players[i].pose;
            return 1;
        }
    }
    return 0;
}

#endif
