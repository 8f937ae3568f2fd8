"""Deals each case to a native worker and to a remote one, and judges it when both have answered."""

import json
import re
import threading
import time
from collections import defaultdict, deque

from tests.operator_suite.comparison import WRONG, judge
from tests.operator_suite.workers import Worker

# A value counts as wrong only once this many native runs have agreed on another.
NATIVE_RUNS = 4


class Suite:
    def __init__(self, pool, options):
        self._pool, self._options = pool, options
        self._changed = threading.Condition()
        self._ended = False
        self._workers = []
        self._serving = {"native": options.native_workers, "remote": options.remote_workers}
        self._waiting = {side: deque() for side in self._serving}
        self._runs = defaultdict(lambda: {side: [] for side in self._serving})
        self._complaints = defaultdict(list)
        self._record = options.output / "verdicts.jsonl"
        self._record.write_text("")
        self.unfinished = None
        self.verdicts = {}

    def run(self):
        threads = [
            threading.Thread(target=self._serve, args=(side,))
            for side, count in self._serving.items()
            for _ in range(count)
        ]
        for thread in threads:
            thread.start()
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: self.unfinished == [] or not all(self._serving.values()), self._options.seconds
                )
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()
            for worker in self._workers:
                worker.kill()
            for thread in threads:
                thread.join()

    def _serve(self, side):
        try:
            while worker := self._start_worker(side):
                while worker.usable and (case := self._next_case(side)):
                    started = time.monotonic()
                    samples = worker.run(case)
                    self._take(side, case, samples, worker.news(), time.monotonic() - started)
                worker.kill()
        finally:
            with self._changed:
                self._serving[side] -= 1
                self._changed.notify_all()

    def _start_worker(self, side):
        with self._changed:
            if self._ended:
                return None
            self._workers.append(worker := Worker(self._pool, side, self._options))
        cases = worker.cases()
        with self._changed:
            if cases is None:
                if not self._ended:
                    print(f"A {side} worker did not start:", *worker.news()[-12:], sep="\n    ", flush=True)
                return None
            if self.unfinished is None:
                self.unfinished = [case for case in cases if re.search(self._options.only, case[0])]
                for waiting in self._waiting.values():
                    waiting.extend(self.unfinished)
                self._changed.notify_all()
        return worker

    def _next_case(self, side):
        with self._changed:
            self._changed.wait_for(lambda: self._ended or self._waiting[side])
            return None if self._ended else self._waiting[side].popleft()

    def _take(self, side, case, samples, stderr, seconds):
        with self._changed:
            if self._ended:
                return
            self._write(case, side=side, samples=len(samples), seconds=round(seconds, 3))
            self._complaints[case] += [line for line in stderr if line.startswith("gpupool: ")]
            runs = self._runs[case]
            runs[side].append(samples)
            if not all(runs.values()):
                return
            verdict = judge(runs["native"], runs["remote"][0])
            detail = "\n    ".join([verdict.detail, *self._complaints[case]])
            self.verdicts[case] = verdict._replace(detail=detail)
            if verdict.outcome == WRONG and len(runs["native"]) < NATIVE_RUNS:
                self._waiting["native"].appendleft(case)
            else:
                self._write(case, outcome=verdict.outcome, detail=detail)
                self.unfinished.remove(case)
                del self._runs[case]
            self._changed.notify_all()

    def _write(self, case, **facts):
        with self._record.open("a") as record:
            print(json.dumps({"operator": case[0], "dtype": case[1], **facts}), file=record)
