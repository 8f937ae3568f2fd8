"""Rank 0 sends pickled tasks to the other ranks, which solve them on their GPUs and send the results back.

mpirun -n 4 gpupool run -- python scatter_gather.py --messages 30000
"""

import argparse
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
MAIN = 0
TASK, STOP = 1, 2  # tags
ROOM_FOR_PICKLE = 1024  # bytes, beside a task's values
THREADS = 256
MOST_VALUES = 1 << 26


@dataclass
class Task:
    number: int
    factor: int
    values: np.ndarray  # of uint32


@dataclass
class Result:
    number: int
    values: np.ndarray


def packed(task):
    """The values and then the pickle, which leaves them out. So a worker can use them where they arrive."""
    buffers = []
    pickled = pickle.dumps(task, protocol=5, buffer_callback=buffers.append)
    return b"".join([*buffers, pickled])


def serve(count):
    """A worker. Its sums stay in GPU memory from task to task, so a move that lost any would show."""
    import pycuda.autoinit  # noqa: F401
    import pycuda.driver as cuda
    from pycuda.compiler import SourceModule

    kernel = SourceModule(Path(__file__).with_name("accumulate.cu").read_text()).get_function("accumulate")
    kernel.prepare("PPII")
    size = count * 4
    inbox = cuda.managed_empty(size + ROOM_FOR_PICKLE, np.uint8, mem_flags=cuda.mem_attach_flags.GLOBAL)
    sums = cuda.to_device(np.zeros(count, np.uint32))
    grid, status = (-(-count // THREADS), 1), MPI.Status()
    WORLD.Barrier()
    while True:
        WORLD.Recv(inbox, MAIN, status=status)
        if status.tag == STOP:
            return
        task = pickle.loads(inbox[size : status.count], buffers=[inbox[:size]])
        kernel.prepared_call(grid, (THREADS, 1, 1), task.values.ctypes.data, sums, task.factor, count)
        cuda.Context.synchronize()
        WORLD.Send(pickle.dumps(Result(task.number, task.values), protocol=5), MAIN)


class Main:
    """Keeps one task with each worker, and works out for itself what each must answer."""

    def __init__(self, count):
        self.count = count
        self.random = np.random.default_rng(0)
        self.sums = np.zeros((WORLD.size, count), np.uint32)
        self.inbox = np.empty(count * 4 + ROOM_FOR_PICKLE, np.uint8)
        self.due = {}  # by worker: the task's number, and when it was sent
        self.sent = self.bytes_sent = self.bytes_received = 0

    def send(self, worker):
        task = Task(
            self.sent,
            2 * self.sent % 2**32 + 1,
            self.random.integers(2**32, size=self.count, dtype=np.uint32),
        )
        message = packed(task)
        self.due[worker] = task.number, time.perf_counter()
        WORLD.Send(message, worker, TASK)
        self.sums[worker] += task.values * np.uint32(task.factor)
        self.sent += 1
        self.bytes_sent += len(message)

    def receive(self):
        """Returns the worker that answered, and the seconds that it took."""
        status = MPI.Status()
        WORLD.Recv(self.inbox, status=status)
        number, sent_at = self.due.pop(status.source)
        seconds = time.perf_counter() - sent_at
        result = pickle.loads(self.inbox[: status.count])
        if result.number != number or not np.array_equal(result.values, self.sums[status.source]):
            raise RuntimeError(f"rank {status.source} gave a wrong answer to task {number}")
        self.bytes_received += status.count
        return status.source, seconds


def lead(messages, count, progress):
    main, workers = Main(count), range(1, WORLD.size)
    round_trips = np.full(messages, np.nan)
    WORLD.Barrier()
    print(f"workers     {len(workers)}", flush=True)
    began = time.perf_counter()
    for worker in workers[:messages]:
        main.send(worker)
    for answered in range(1, messages + 1):
        worker, round_trips[answered - 1] = main.receive()
        if main.sent < messages:
            main.send(worker)
        if progress and answered % progress == 0:
            print(f"answered    {answered:,}", flush=True)
    seconds = time.perf_counter() - began
    for worker in workers:
        WORLD.Send(b"", worker, STOP)

    ms = round_trips * 1e3
    megabytes = (main.bytes_sent + main.bytes_received) / 1e6
    print(
        f"messages    {messages:,} in {seconds:.2f} s, every answer right\n"
        f"rate        {messages / seconds:,.0f} a second\n"
        f"round trip  min {ms.min():.3f}, median {np.median(ms):.3f}, mean {ms.mean():.3f}, "
        f"99% {np.percentile(ms, 99):.3f}, max {ms.max():.3f}, deviation {ms.std():.3f} ms\n"
        f"bytes       {main.bytes_sent:,} sent, {main.bytes_received:,} received, "
        f"{megabytes / seconds:,.1f} MB/s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--messages", type=int, default=30_000, help="tasks in all (default: 30000)")
    parser.add_argument("--values", type=int, default=1024, help="of 4 bytes, in a task (default: 1024)")
    parser.add_argument("--progress", type=int, default=0, metavar="N", help="print a line every N answers")
    arguments = parser.parse_args()
    if arguments.messages < 1 or not 1 <= arguments.values <= MOST_VALUES:
        parser.error(f"--messages must be 1 or more, and --values from 1 to {MOST_VALUES}")
    if WORLD.size < 2:
        parser.error("there are no workers. Start two ranks or more, with mpirun or srun")
    if WORLD.rank == MAIN:
        lead(arguments.messages, arguments.values, arguments.progress)
    else:
        serve(arguments.values)


def end_all_ranks(*error):
    """Or the others would wait for this one for ever."""
    sys.__excepthook__(*error)
    WORLD.Abort(1)


if __name__ == "__main__":
    sys.excepthook = end_all_ranks
    main()
