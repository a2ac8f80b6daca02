// A game that shows what the hovercraft do not: walking, messages and subnormal numbers.
#include "myriad.h"

typedef struct {
    MyriadBody body;
    uint32_t faded_bits;
} ProbeState;

extern const MyriadRules PROBE_RULES;

// The bits of a float that has decayed for long: 4 if subnormals are kept, and 0 if they are flushed.
uint32_t fade(void);
// Does to this thread what many engines do.
void flush_to_zero(void);
