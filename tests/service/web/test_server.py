import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys

import httpx
import pytest

from tests.service.web.stores import SIGNED, serving
from tocsin.records.errors import InputError
from tocsin.service.web.app import load_models
from tocsin.service.web.server import Listening, Server


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"host": "192.0.2.1"}, "unencrypted"),
        ({"host": "0.0.0.0", "unsafe_plain_http": True}, "--allow-host"),
        ({"host": "tocsin.example.com"}, "takes an IP address"),
        ({"allowed_hosts": ["https://tocsin.example.com"]}, "takes a name"),
        ({"tls_key": "key.pem"}, "goes with --tls-cert"),
    ],
)
def test_unsafe_or_unclear_listening_is_refused_before_any_socket_is_made(given, why):
    with pytest.raises(InputError, match=why):
        Listening(**given)


def test_failures_to_start_name_their_cause(app_of, baseline_folder, tmp_path):
    app = app_of()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        Server(app, Listening(port=taken.getsockname()[1]))
    (tmp_path / "cert.pem").write_text("not a certificate")
    with pytest.raises(InputError, match="must be PEM"):
        Server(app, Listening(tls_cert=tmp_path / "cert.pem"))
    with pytest.raises(InputError, match="two models are in folders named baseline"):
        load_models([baseline_folder, baseline_folder])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_it_serves_https(app_of, tmp_path):
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    files = {"tls_cert": tmp_path / "cert.pem", "tls_key": tmp_path / "key.pem"}
    trust = ssl.create_default_context(cafile=files["tls_cert"])
    with serving(app_of(), **files) as url:
        assert url.startswith("https://127.0.0.1:")
        assert httpx.get(f"{url}/health", headers=SIGNED, verify=trust, trust_env=False).is_success


def test_the_command_makes_its_token_and_keeps_it_out_of_what_it_says(store, baseline_folder):
    command = ["serve", "--store", store.path, "--model", baseline_folder, "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "TOCSIN_TOKEN"}
    with subprocess.Popen(
        [sys.executable, "-m", "tocsin", *command], stderr=subprocess.PIPE, env=environment
    ) as process:
        try:
            url = process.stderr.readline().decode().split()[-1]
            token = store.path.with_name("cases.db.token").read_text().strip()
            signed = {"Authorization": f"Bearer {token}"}
            health = httpx.get(f"{url}/health", headers=signed, trust_env=False, timeout=30).json()
        finally:
            process.send_signal(signal.SIGTERM)
        said = process.stderr.read().decode()
    assert url.startswith("http://127.0.0.1:")
    assert health["models"] == {"baseline": "flows"}
    assert said == f"The token is in {store.path}.token.\n"
