// The device does one job at a time, in the order of submission, whichever stream each came from.
#pragma once

#include "device.h"

typedef uint64_t Ticket;  // jobs are numbered from 1
typedef void Job(void *argument);

bool queue_start(void);
// Blocks while the queue is full. Jobs run even after a failure, so that they can free their argument.
Ticket queue_submit(Job *job, void *argument);
Ticket queue_last(void);
bool queue_reached(Ticket ticket);
void queue_wait(Ticket ticket);
// Runs a job in its turn and waits for it. Memory is taken away like this, so never from under a kernel.
void queue_call(Job *job, void *argument);

// Starts a thread that takes no signals.
bool start_thread(void *(*run)(void *), void *argument);
