// The hovercraft game's servers and tools: `hover_server dev`, `hover_server sim`, and the rest.
#include "hover.h"
#include "myriad_server.h"

int main(void) { return myriad_main(&HOVER_RULES, sizeof HOVER_RULES); }
