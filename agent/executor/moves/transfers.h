// The agent's commands for a move. Each connection is one transfer, and starts with one of these:
//   "receive" with ring and lifeline
//   "send" with ring and lifeline
//   "park" with a file
//   "silent MILLISECONDS" with a file: park it, if its link has been down for so long
// That is answered by "ready". A sender then takes "round MOST_BYTES" any number of times, and "finish". Each
// is answered by any number of "progress SENT DUE", and then by "sent" with the figures of
// gpupool.wire.leases.Sent, in nanoseconds, and then, if the vGPU is anchored, one more than its window. Any
// answer may be "failed REASON" instead, which ends the transfer.
#pragma once

void transfer_serve(void *agent);
// In place of being an executor: sends a parked vGPU, once.
_Noreturn void transfer_play_parked(void);
