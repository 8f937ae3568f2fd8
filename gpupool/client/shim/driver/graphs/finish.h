// The end of an executable graph's latest launch. Null stands for a graph that has not been launched.
#pragma once
#include "driver/work.h"
#include "user_objects.h"

typedef struct Finish Finish;

// Makes the stream wait for it.
CUresult finish_await(const Finish *finish, Stream stream);
// Moves it to where the stream now ends.
CUresult finish_mark(Finish **finish, Stream stream);
// Drops the references once it is reached. Returns at once.
void finish_then_drop(Finish *finish, References *references);
void finish_release(Finish *finish);
