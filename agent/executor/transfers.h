// The agent's commands for a move. Each connection is one transfer, on a ring of its own:
//   "receive" with ring and lifeline, answered by "ready";
//   "send" with ring and lifeline, answered by "ready"; then "run", answered by "sent BYTES".
// Any of them may be answered by "failed REASON".
#pragma once

void transfer_serve(void *agent);
