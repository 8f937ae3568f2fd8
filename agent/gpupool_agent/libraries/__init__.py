"""The node's copies of NVIDIA's maths libraries, which executors load in a program's stead."""
