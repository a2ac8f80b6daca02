#include "myriad_server.h"
#include "probe.h"

int main(void) {
    flush_to_zero();
    return myriad_main(&PROBE_RULES, sizeof PROBE_RULES);
}
