#!/usr/bin/env python
"""Runs Django's commands, and gpupool's own (adduser, signinlink), on the pool in GPUPOOL_HOME."""

from gpupool.control.manage import main

if __name__ == "__main__":
    main()
