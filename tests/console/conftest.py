import httpx
import pytest


@pytest.fixture
def api(site):
    base, token = site.endpoints.console_url.split("#token=")
    with httpx.Client(base_url=base, headers={"Authorization": f"Bearer {token}"}, timeout=60) as client:
        yield client
