// Makes the libraries' objects again at a move's destination.
#pragma once
#include "departure.h"

// Refuses the move if one of them cannot be.
CUresult maths_check(Departure *departure);
// After the journal, whose streams they name, and before the memory, to which a library may write.
CUresult maths_send(Departure *departure);
