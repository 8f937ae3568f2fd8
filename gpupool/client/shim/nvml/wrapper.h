// The way to the wrapper's answers about its vGPUs. client/monitoring/server.py has the other half.
#pragma once
#include <stddef.h>
#include <sys/types.h>

#define MAX_PACKET 32768

// Sends a question on a connection of its own, which threads and forked children then need not share.
// Returns the connection, or -1 after a line on stderr.
int wrapper_ask(const char *question, size_t size);
// Takes the next packet of the answer, and ends it with a zero byte. Returns its size, or 0 if none comes.
size_t wrapper_hear(int connection, char *packet, size_t room);
