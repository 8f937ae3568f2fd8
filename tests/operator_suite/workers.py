"""A worker process as the suite sees it: one that crashes or hangs gives an error like any other."""

import os
import pickle
import signal
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.pool import GPUPOOL

PREFIXES = {"native": [], "remote": [*GPUPOOL, "run", "--node", "node2", "--"]}
START_SECONDS = 120
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",  # some samples come in the order of a set
    "USE_PYTORCH_KERNEL_CACHE": "0",  # one worker could read what another has half written
}


class Worker:
    def __init__(self, pool, side, options):
        self._patience = options.patience
        self._log_path = Path(options.output) / f"{side}-{threading.get_native_id()}.log"
        script = Path(__file__).with_name("worker.py")
        # -P keeps this folder's modules from hiding PyTorch's.
        command = [*PREFIXES[side], options.python, "-P", script, options.device, options.samples]
        with self._log_path.open("a") as log:
            self._log_read = log.tell()
            self._process = pool.spawn(command, env=ENVIRONMENT, stderr=log, text=False, process_group=0)
        self.usable = True

    def cases(self):
        """Its first answer. None if it could not start."""
        return self._answer(START_SECONDS)

    def run(self, case):
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{' '.join(case)}\n".encode())
        samples, self.usable = self._answer(self._patience) or (None, False)
        if samples is None:
            status = self._process.wait()
            return [
                "it hung, or was killed" if status == -signal.SIGKILL else f"it crashed, with status {status}"
            ]
        return samples

    def _answer(self, seconds):
        timer = threading.Timer(seconds, self.kill)
        timer.start()
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self._process.wait()
            return None
        finally:
            timer.cancel()

    def news(self):
        """The lines that it has written to stderr since last asked."""
        with self._log_path.open("rb") as log:
            log.seek(self._log_read)
            text = log.read()
        self._log_read += len(text)
        return text.decode(errors="replace").splitlines()

    def kill(self):
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
