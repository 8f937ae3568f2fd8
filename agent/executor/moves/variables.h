// Module variables lie outside the window, where the driver puts them. A move carries their contents, and
// must not leave a pointer to where one used to be.
#pragma once
#include "survey.h"

// Makes cargo of all that new modules hold, whether or not the program registered it.
CUresult variables_announce(void);
// Whatever it returns, they must be freed.
CUresult variables_list_targets(Targets *targets);
// Has the destination make sure that those which are pointed to lie where they do here.
CUresult variables_anchor(const Targets *targets);
void variables_free_targets(Targets *targets);
void variables_end(void);
