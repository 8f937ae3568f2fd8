import socket
import threading
from types import SimpleNamespace

import pytest

from gpupool.client import attachment
from gpupool.client.attachment import MESSAGE, Attachment, Say
from gpupool.errors import PoolError

CHANNEL = SimpleNamespace(descriptors=[], why_it_ended=lambda: None)


def test_a_process_that_does_not_pause_fails_the_move_and_its_late_answer_counts_for_no_other(monkeypatch):
    ours, shim = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    process = Attachment(ours, -1, CHANNEL)
    listener = threading.Thread(target=process.listen, args=(None, None, None))
    listener.start()
    with ours, shim:
        with monkeypatch.context() as patch, pytest.raises(PoolError, match="did not pause"):
            patch.setattr(attachment, "PAUSE_PATIENCE_SECONDS", 0.01)
            process.pause()
        for outcome in (0, 2):
            shim.send(MESSAGE.pack(Say.ANSWER, outcome))
        with pytest.raises(PoolError, match="another model"):
            process.pause()
        shim.shutdown(socket.SHUT_RDWR)
        listener.join()
