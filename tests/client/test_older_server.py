import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.cli.checks import complaint
from tests.support.pool import Home


def test_named_gpus_are_not_swapped_for_others_by_a_server_that_ignores_names(tmp_path):
    asked = []

    class OlderServer(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": "s", "name": "touch", "leases": [], "token": "its own"}')

    with HTTPServer(("127.0.0.1", 0), OlderServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        pool = {"GPUPOOL_URL": f"http://127.0.0.1:{server.server_port}", "GPUPOOL_TOKEN": "any"}
        with Home(tmp_path, pool | {"RCUDA_DEVICE_COUNT": "1", "RCUDA_DEVICE_0": "node2:1"}) as home:
            assert "too old" in complaint(home.gpupool("run", "--", "touch", tmp_path / "ran"), 125)
        server.shutdown()
    assert [path for path, _ in asked] == ["/api/sessions", "/api/sessions/s/end"]
    assert asked[0][1]["places"] == ["node2:1"]
    assert not (tmp_path / "ran").exists()
