// The program's part in a move: hold its calls, and then carry on with the old executor or the new one.
#pragma once

// A thread for each attached vGPU, which follows the wrapper's orders until the wrapper is gone.
void *moves_listen(void *vgpu);
