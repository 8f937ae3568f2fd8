// Counts the calls that wait for an executor, since each costs the link's round trip.
#pragma once

// If set, the thread's next round trip goes by this name and not by its record's.
extern __thread const char *round_trip_reason;

// The name must last.
void round_trips_count(const char *call);
