"""Calls a driver library for a test: `python host.py LIBRARY SOCKET`.

A failed kernel spoils its process for good, so the driver is kept out of pytest's.
"""

import ctypes
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection


def call(library, name, *arguments):
    """Bytes go by address, a list is an array of pointers, and a string is a result's struct format."""
    buffers, results = [], []

    def convert(argument):
        if isinstance(argument, int):
            return ctypes.c_void_p(argument)
        if isinstance(argument, list):
            buffer = (ctypes.c_void_p * len(argument))(*map(convert, argument))
        elif isinstance(argument, bytes):
            buffer = ctypes.create_string_buffer(argument)
        else:
            buffer = ctypes.create_string_buffer(struct.calcsize(argument))
            results.append((argument, buffer))
        buffers.append(buffer)
        return ctypes.c_void_p(ctypes.addressof(buffer))

    status = getattr(library, name)(*map(convert, arguments))
    return status, [value for layout, buffer in results for value in struct.unpack(layout, buffer.raw)]


def main():
    library, test = ctypes.CDLL(sys.argv[1]), Connection(int(sys.argv[2]))

    def run(script):
        return [call(library, *each) for each in script]

    while scripts := test.recv():
        if len(scripts) == 1:
            test.send([run(scripts[0])])
        else:
            with ThreadPoolExecutor(len(scripts)) as threads:
                test.send(list(threads.map(run, scripts)))


if __name__ == "__main__":
    main()
