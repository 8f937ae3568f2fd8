// Launches, and what is asked of a kernel before one.
#pragma once
#include "records.h"

// Fills in up to OPTION_LIMIT of the driver's attributes, and returns how many.
unsigned launch_attributes(LaunchOptions extras, CUlaunchAttribute *attributes);
