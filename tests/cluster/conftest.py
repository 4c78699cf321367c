import logging
import os
from http.client import HTTPConnection

import pytest
from moto.server import ThreadedMotoServer

from sigmavortex import storage
from sigmavortex.locations import home
from sigmavortex.storage import Location


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """On an S3 server on loopback, with made-up keys. Copies of its files go to a home of their own."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    host, port = server.get_host_and_port()
    own_home = tmp_path_factory.mktemp("home")
    (home() / "models").mkdir(parents=True, exist_ok=True)
    (own_home / "models").symlink_to(home() / "models")
    settings = {
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SIGMAVORTEX_HOME": str(own_home),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        storage._file_system.cache_clear()
        connection = HTTPConnection(host, port)
        connection.request("PUT", name := f"/bucket-{port}")
        assert connection.getresponse().status == 200
        connection.close()
        yield Location.of(f"s3:/{name}")
    storage._file_system.cache_clear()
    server.stop()
