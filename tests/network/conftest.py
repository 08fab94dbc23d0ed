import itertools

import httpx
import pytest

_numbers = itertools.count(1)


@pytest.fixture
def api(site):
    """Gives an HTTP client with a token, by default the operator's."""
    base, own = site.endpoints.console_url.split("#token=")
    clients = []

    def with_token(token=own):
        clients.append(httpx.Client(base_url=f"{base}api", headers={"Authorization": f"Bearer {token}"}, timeout=60))
        return clients[-1]

    yield with_token
    for client in clients:
        client.close()


@pytest.fixture
def issue(api):
    def new_credential(role):
        return (
            api().post("credentials", json={"name": f"{role}.{next(_numbers)}", "role": role}).raise_for_status().json()
        )

    return new_credential
