import socket
import threading

import pytest

from tests.models.scripted import Model


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=[0.002], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def dead_url():
    with socket.socket() as held:  # Bound, so that nothing else can listen there.
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"
