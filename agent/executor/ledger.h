// The memory that a lease's executors hold between them, in a file that they share with the agent.
#pragma once
#include <stdbool.h>
#include <stdint.h>

void ledger_open(void);
// Zero if there is none.
uint64_t ledger_limit(void);
uint64_t ledger_held(void);
bool ledger_charge(uint64_t size);
void ledger_refund(uint64_t size);
