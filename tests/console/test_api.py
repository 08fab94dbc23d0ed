import re
import socket
from urllib.parse import urlsplit

import httpx
import msgpack
import pytest

from support.waiting import eventually


def test_every_operation_in_the_openapi_file_needs_the_token(api):
    paths = api.get("openapi.json").json()["paths"]
    assert {"/api/lookups", "/api/letters/{piece_id}"} <= paths.keys()
    for path, operations in paths.items():
        for method in operations:
            url = api.base_url.join(re.sub(r"\{.*\}", "a", path))
            for headers in ({}, {"Authorization": "Bearer mistyped-\xfc".encode()}):
                assert httpx.request(method, url, headers=headers).status_code == 401


@pytest.mark.parametrize("path", ["", "main.js", "api/overview", "api/letters/none"])
def test_no_reply_is_cached_or_may_load_from_elsewhere(api, path):
    headers = api.get(path).headers
    assert headers["Cache-Control"] == "no-store"
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(("method", "status"), [("fingerprint", "match"), ("graph", "ranked"), ("texture", "ranked")])
def test_an_inquiry_is_answered_and_records_nothing(site, client, api, method, status):
    first, second = site.new_letter()
    piece_id = client.store(first).piece_id
    answer = api.post("api/lookups", params={"method": method, "top": 100}, content=second).json()["answer"]
    assert answer["status"] == status
    assert piece_id in [candidate["piece_id"] for candidate in answer["candidates"]]
    assert client.journey(piece_id).sightings == []
    assert api.get(f"api/lookups/{answer['lookup_id']}").status_code == 404


@pytest.mark.parametrize(
    ("size", "status", "reason"), [(0, 422, "bad_image"), (99, 422, "bad_image"), (2**24, 413, "too_large")]
)
def test_a_bad_upload_is_refused_with_the_contracts_reason(api, size, status, reason):
    response = api.post("api/lookups", content=bytes(size))
    assert (response.status_code, response.json()["reason"]) == (status, reason)


def test_metadata_that_json_cannot_hold_is_still_served(site, client, api):
    first, second = site.new_letter()
    piece_id = client.store(first, metadata={"raw": b"\xff", "at": msgpack.Timestamp(1), "none": None}).piece_id
    expected = {"raw": "/w==", "at": 1000, "none": None}
    assert api.get(f"api/letters/{piece_id}").json()["metadata"] == expected
    assert api.post("api/lookups", content=second).json()["answer"]["metadata"] == expected


def test_a_forgotten_letter_leaves_every_route(site, client, api):
    first, second = site.new_letter()
    piece_id = client.store(first).piece_id
    routes = [f"api/lookups/{client.lookup(second).lookup_id}", f"api/letters/{piece_id}", f"api/ink/{piece_id}"]
    eventually(lambda: all(api.get(route).is_success for route in routes))
    assert api.delete(f"api/letters/{piece_id}").json() == {"was_stored": True}
    assert [api.get(route).status_code for route in routes] == [404] * 3


def test_the_tracker_token_reads_journeys_and_nothing_else(site, client, api):
    piece_id = client.store(site.new_letter()[0]).piece_id
    api.headers["Authorization"] = f"Bearer {api.get('api/tracker-token').json()}"
    assert api.delete(f"api/letters/{piece_id}").status_code == 401
    assert {api.get(f"api/{route}").status_code for route in ("lookups", f"ink/{piece_id}", "overview")} == {401}
    assert api.get(f"api/letters/{piece_id}").json()["piece_id"] == piece_id


@pytest.mark.soak
def test_a_request_that_stalls_is_closed(site):
    console = urlsplit(site.endpoints.console_url)
    token = console.fragment.removeprefix("token=")
    upload = f"POST /api/lookups HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nContent-Length: 9\r\n\r\n1"
    clients = [socket.create_connection((console.hostname, console.port), timeout=60) for _ in range(3)]
    for client, sent in zip(clients, ("", upload[:20], upload), strict=True):
        client.sendall(sent.encode())
    assert [client.recv(1) for client in clients] == [b""] * 3
