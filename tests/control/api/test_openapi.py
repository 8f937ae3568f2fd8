import json
import re

import pytest
from asgiref.sync import async_to_sync
from django.test import Client
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from gpupool.control import lifespan
from gpupool.control.api.routes import api
from tests.control.api.harness import PASSWORD, Caller, new_key, ok

JSON = "application/json"


@pytest.fixture
def description():
    return ok(Caller().get("openapi.json"))


def operations(description):
    return {
        f"{method.upper()} {path}": operation
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    }


def test_it_is_valid(description):
    OpenAPIV31SpecValidator(description).validate()


def test_every_route_is_listed_and_described(description):
    listed = operations(description)
    shown = [
        operation
        for _, router in api._routers
        for view in router.path_operations.values()
        for operation in view.operations
        if operation.include_in_schema
    ]
    assert len(listed) == len(shown)
    lacking = [
        route
        for route, operation in listed.items()
        if not (operation["summary"] and "content" in operation["responses"]["200"])
    ]
    assert lacking == [], "give these a docstring and @described"


def test_tokens_parameters_and_notes(description):
    listed = operations(description)
    assert listed["POST /api/tokens"]["security"] == []
    assert listed["POST /api/nodes/join"]["security"] == [{"node": []}]
    history = listed["GET /api/history/{place}"]
    assert history["security"] == [{"user": []}]
    assert [(each["name"], each["in"], each["required"]) for each in history["parameters"]] == [
        ("place", "path", True),
        ("since", "query", False),
        ("points", "query", False),
    ]
    point = description["components"]["schemas"]["HistoryPoint"]["properties"]
    assert point["memory_used"]["description"] == "in bytes"
    assert "GET /api/sessions/{reference}/moves" not in listed


def closed(schema):
    """Also refuses fields that it does not name, or a route could claim a lesser body than it gives."""
    return schema | {"additionalProperties": False}


def check(description, response):
    request = response.wsgi_request
    path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", response.resolver_match.route)
    operation = description["paths"][f"/{path}"][request.method.lower()]
    components = description["components"]
    answer = operation["responses"].get(str(response.status_code), components["responses"]["Failure"])
    strict = {"components": {"schemas": {name: closed(each) for name, each in components["schemas"].items()}}}
    Draft202012Validator(answer["content"][JSON]["schema"] | strict).validate(response.json())
    if request.body not in (b"", b"{}"):
        taken = operation["requestBody"]["content"][JSON]["schema"]
        Draft202012Validator(taken | strict).validate(json.loads(request.body))
    return response


def test_real_requests_and_answers_fit(description, pool, owner, operator, stranger, node1, node2):
    def fits(response):
        return ok(check(description, response))

    fits(Caller().post("tokens", username="owner", password=PASSWORD))
    fits(pool.join("node3", new_key()))
    pool.now += 3
    session = fits(owner.run(node="node2"))["id"]
    move = fits(owner.post(f"sessions/{session}/moves", to="local"))["id"]
    fits(owner.post(f"sessions/{session}/orders"))
    fits(owner.post(f"moves/{move}/progress", phase="copying", bytes=1))
    fits(owner.post(f"moves/{move}/cancel"))
    fits(owner.post(f"moves/{move}/result", state="done", pause_ms=1.5))
    fits(owner.post(f"sessions/{session}/park", copy_all=True))
    fits(operator.post("gpus/node2/drain"))
    async_to_sync(lifespan.recorder().sample)()
    for route in (f"sessions/{session}", f"moves/{move}", "history/node1:0?points=2"):
        fits(owner.get(route))
    for route, operation in operations(description).items():
        if re.fullmatch("GET [^{]*", route) and JSON in operation["responses"]["200"]["content"]:
            fits(operator.get(route.removeprefix("GET /api/") + f"?points=2&session={session}"))
    fits(owner.post(f"sessions/{session}/end", state="finished", exit_code=0))
    failures = (stranger.get("gpus"), owner.get("sessions/none"), owner.get("history?points=0"))
    assert [check(description, each).status_code for each in failures] == [401, 404, 400]


def test_the_page_shows_every_route_and_links_only_to_itself(description):
    page = Client().get("/api/docs").content.decode()
    anchors = set(re.findall(r' id="([^"]+)"', page))
    assert {operation["operationId"] for operation in operations(description).values()} <= anchors
    assert set(description["components"]["schemas"]) <= anchors
    links = re.findall(r' (?:href|src)="([^"]+)"', page)
    assert [link for link in links if not (re.match("/(?!/)", link) or link[1:] in anchors)] == []
    assert Client().get("/static/api.css").status_code == 200
