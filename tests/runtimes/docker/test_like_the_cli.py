"""For each way to name an engine, we and the real docker CLI reach the same listener, or both reach none."""

import json
import os
import shlex
import shutil
import ssl
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from auditor.model.result import AuditorError
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint
from harness.proxy import FaultProxy
from harness.sshd import ALIAS, disposable_sshd

pytestmark = pytest.mark.system

# As in Docker's guide, the CA has no keyUsage.
CERTIFICATES = """
key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
for ca in ca other-ca; do openssl req -x509 $key -days 2 -subj /CN=$ca -keyout $ca.key -out $ca.pem; done
sign() {
  printf "$3" >extensions
  openssl req -new $key -subj /CN=${5:-localhost} -keyout $1.key |
    openssl x509 -req -CA $2.pem -CAkey $2.key -CAcreateserial -days ${4:-2} -extfile extensions -out $1.pem
}
here="subjectAltName=DNS:localhost,IP:127.0.0.1\\n" server=extendedKeyUsage=serverAuth
sign client ca extendedKeyUsage=clientAuth 2 client
sign tls ca "$here$server"
sign expired ca "$here$server" 0
sign misnamed ca "subjectAltName=DNS:elsewhere.invalid\\n$server"
sign unnamed ca $server
sign for_clients ca "${here}extendedKeyUsage=clientAuth"
sign middle ca basicConstraints=CA:TRUE 2 middle
sign by_middle middle "$here$server"
folder() { mkdir $1; [ -z "$2" ] || cp $2.pem $1/ca.pem; [ -z "$3" ] || cp client.pem $1/cert.pem; }
folder all ca cert; folder only_ca ca; folder no_key ca cert; folder no_ca "" cert
folder other other-ca cert; folder of_middle middle
for name in all no_ca other; do cp client.key $name/key.pem; done
sleep 1
"""
VERIFY = "DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH={pki}"
CLIENT = "cert={pki}/all/cert.pem,key={pki}/all/key.pem"

# Variables and options. `one=` and `two=` make contexts, and `use=` picks one.
# Beside each is the listener that is reached.
TABLE = [
    ("DOCKER_HOST={unix}", "unix"),
    ("DOCKER_HOST=unix://{relative}", "unix"),
    ("DOCKER_HOST=tcp://{plain}", "plain"),
    ("DOCKER_HOST=tcp://{plain}/", "plain"),
    ("'DOCKER_HOST= tcp://{plain} '", "plain"),
    ("DOCKER_HOST={plain}", "plain"),
    ("DOCKER_HOST=tcp://:{plain_port}", "plain"),
    ("DOCKER_HOST=tcp://{prefixed}/docker", "prefixed"),
    ("DOCKER_HOST=tcp://{plain} DOCKER_CERT_PATH={pki}/all", "plain"),
    ("DOCKER_HOST=tcp://{plain} DOCKER_TLS_VERIFY= DOCKER_TLS=", "plain"),
    ("DOCKER_HOST=tcp://{tls} DOCKER_CERT_PATH={pki}/all", None),
    ("DOCKER_HOST=udp://{plain}", None),
    (f"DOCKER_HOST={{unix}} {VERIFY}/all", "unix"),
    (f"DOCKER_HOST=tcp://{{mutual}} {VERIFY}/all", "mutual"),
    (f"--host=tcp://{{mutual}} {VERIFY}/all", "mutual"),
    (f"DOCKER_HOST=tcp://localhost:{{tls_port}} {VERIFY}/only_ca", "tls"),
    (f"DOCKER_HOST=tcp://{{tls}} {VERIFY}/no_key", "tls"),
    (f"DOCKER_HOST=tcp://{{by_middle}} {VERIFY}/of_middle", "by_middle"),
    (f"DOCKER_HOST=tcp://{{by_middle}} {VERIFY}/all", None),
    (f"DOCKER_HOST=tcp://{{mutual}} {VERIFY}/only_ca", None),
    (f"DOCKER_HOST=tcp://{{tls}} {VERIFY}/other", None),
    (f"DOCKER_HOST=tcp://{{tls}} {VERIFY}/other SSL_CERT_FILE={{pki}}/ca.pem", None),
    (f"DOCKER_HOST=tcp://{{tls}} {VERIFY}/no_ca SSL_CERT_FILE={{pki}}/ca.pem", None),
    (f"DOCKER_HOST=tcp://{{expired}} {VERIFY}/all", None),
    (f"DOCKER_HOST=tcp://{{misnamed}} {VERIFY}/all", None),
    (f"DOCKER_HOST=tcp://localhost:{{unnamed_port}} {VERIFY}/all", None),
    (f"DOCKER_HOST=tcp://{{for_clients}} {VERIFY}/all", None),
    ("DOCKER_HOST=tcp://{tls} DOCKER_TLS_VERIFY=0 DOCKER_CERT_PATH={pki}/other", None),
    ("DOCKER_HOST=tcp://{mutual} DOCKER_TLS_VERIFY=1 DOCKER_CONFIG={pki}/all", "mutual"),
    ("DOCKER_HOST=tcp://{mutual} DOCKER_TLS=1 DOCKER_CERT_PATH={pki}/other", "mutual"),
    ("DOCKER_HOST=tcp://{misnamed} DOCKER_TLS=1 DOCKER_CONFIG={pki}/only_ca", "misnamed"),
    ("DOCKER_HOST=tcp://{tls} DOCKER_TLS=1", None),
    ("one=host={unix} use=one", "unix"),
    ("one=host={unix} use=one DOCKER_HOST=tcp://{plain}", "plain"),
    ("one=host={unix} DOCKER_CONTEXT=one DOCKER_HOST=tcp://{plain}", "plain"),
    ("one=host={unix} DOCKER_CONTEXT=one --host=tcp://{plain}", "plain"),
    ("one=host={unix} --context=one DOCKER_HOST=tcp://{plain}", "unix"),
    ("one=host={unix} two=host=tcp://{plain} use=one DOCKER_CONTEXT=two", "plain"),
    ("one=host={unix} use=one --context=default DOCKER_HOST=tcp://{plain}", "plain"),
    ("--context=absent DOCKER_HOST={unix}", None),
    (f"one=host=tcp://{{plain}} --context=one {VERIFY}/all", "plain"),
    (f"one=host=tcp://{{mutual}},ca={{pki}}/ca.pem,{CLIENT} --context=one", "mutual"),
    ("one=host=tcp://{tls},ca={pki}/ca.pem --context=one", "tls"),
    ("one=host=tcp://{tls},ca={pki}/other-ca.pem --context=one", None),
    ("one=host=tcp://{expired},skip-tls-verify=true --context=one", "expired"),
    (f"one=host=tcp://{{mutual}},{CLIENT} --context=one", None),
    (f"one=host=tcp://{{mutual}},{CLIENT} --context=one SSL_CERT_FILE={{pki}}/ca.pem", "mutual"),
    ("DOCKER_HOST=ssh://root@{ssh}", "unix"),
    (f"DOCKER_HOST=ssh://{ALIAS}", "unix"),
    ("DOCKER_HOST=ssh://root@{ssh}/", "unix"),
    ("DOCKER_HOST=ssh://root@{ssh}{second}", "second"),
    ("DOCKER_HOST=ssh://root@{ssh}{pki}/my%20socket", "second"),
    ("DOCKER_HOST=ssh://root@{ssh}{pki}/absent.sock", None),
    ("DOCKER_HOST=ssh://stranger@{ssh}", None),
    ("DOCKER_HOST=ssh://root@{ssh}?a=b", None),
    ("one=host=ssh://root@{ssh}{second} use=one", "second"),
]


@pytest.fixture(scope="module")
def fronts(shared_engine, tmp_path_factory):
    """Listeners before one engine, and the names by which the table speaks of them."""
    pki = tmp_path_factory.mktemp("pki")
    subprocess.run(["sh", "-ec", CERTIFICATES], cwd=pki, check=True, capture_output=True)

    def with_tls(name, *, mutual=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pki / f"{name}.pem", pki / f"{name}.key")
        if mutual:
            context.load_verify_locations(pki / "ca.pem")
            context.verify_mode = ssl.CERT_REQUIRED
        return {"tcp": True, "tls": context}

    kinds = {"unix": {}, "second": {}, "plain": {"tcp": True}, "prefixed": {"tcp": True, "prefix": "/docker"}}
    kinds |= {
        name: with_tls(name) for name in ("tls", "expired", "misnamed", "unnamed", "for_clients", "by_middle")
    }
    kinds["mutual"] = with_tls("tls", mutual=True)
    with ExitStack() as stack:
        proxies = {n: stack.enter_context(FaultProxy(shared_engine.socket, **k)) for n, k in kinds.items()}
        names = {name: proxy.url.partition("://")[2] for name, proxy in proxies.items()}
        names |= {f"{name}_port": address.rpartition(":")[2] for name, address in names.items()}
        (pki / "my socket").symlink_to(names["second"])
        port = stack.enter_context(disposable_sshd(pki, proxies["unix"].url))
        names |= {"relative": os.path.relpath(names["unix"], pki), "unix": proxies["unix"].url}
        yield SimpleNamespace(
            pki=pki, proxies=proxies, names=names | {"pki": pki, "ssh": f"127.0.0.1:{port}"}
        )


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, timeout=60)


@pytest.fixture
def arrange(fronts, monkeypatch):
    def set_up(row):
        """Gives the row's options."""
        monkeypatch.delenv("DOCKER_HOST")
        monkeypatch.setenv("PATH", str(fronts.pki / "bin"), prepend=os.pathsep)
        options = {}
        for word in shlex.split(row.format(**fronts.names)):
            name, _, value = word.partition("=")
            if name.startswith("--"):
                options[name[2:]] = value
            elif name.isupper():
                monkeypatch.setenv(name, value)
            else:
                command = ("use", value) if name == "use" else ("create", name, "--docker", value)
                docker("context", *command).check_returncode()
        return options

    return set_up


@pytest.mark.parametrize(("row", "listener"), TABLE)
def test_both_reach_the_same_listener(fronts, arrange, monkeypatch, row, listener):
    monkeypatch.chdir(fronts.pki)
    options = arrange(row)

    def theirs():
        return docker(*(f"--{name}={value}" for name, value in options.items()), "version").returncode == 0

    def ours():
        try:
            with Engine(named_endpoint(**options)):
                return True
        except AuditorError:
            return False

    def reached(client):
        for proxy in fronts.proxies.values():
            proxy.calls.clear()
        return client(), [name for name, proxy in fronts.proxies.items() if proxy.calls]

    expected = (True, [listener]) if listener else (False, [])
    assert (reached(theirs), reached(ours)) == (expected, expected)


@pytest.mark.parametrize(
    "row",
    [
        "",
        "DOCKER_HOST=",
        "DOCKER_HOST=unix://",
        "DOCKER_HOST=tcp://",
        "DOCKER_HOST=engine.invalid",
        "DOCKER_HOST=tcp://[::1]:",
        f"DOCKER_HOST=tcp://engine.invalid {VERIFY}/all",
        f"{VERIFY}/all",
    ],
)
def test_both_fill_in_the_same_defaults(arrange, row):
    """Nothing connects, since these are not the test's own addresses."""
    arrange(row)

    theirs = docker("context", "inspect", "--format={{.Endpoints.docker.Host}}").stdout.strip()

    assert (named_endpoint() or DEFAULT_ENDPOINT).url == theirs


@pytest.mark.parametrize(
    "row",
    [
        "one=host=tcp://{expired},skip-tls-verify=true use=one",
        f"one=host=tcp://{{mutual}},skip-tls-verify=true,{CLIENT} use=one",
        f"one=host=tcp://{{mutual}},{CLIENT} use=one SSL_CERT_FILE={{pki}}/ca.pem",
        "DOCKER_HOST=tcp://{mutual} DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=certificates",
        "DOCKER_HOST=ssh://root@{ssh}{second}",
    ],
)
def test_compose_is_sent_the_same_way(engine, fronts, arrange, auditor, tmp_path, row):
    arrange(row)
    shutil.copytree(fronts.pki / "all", tmp_path / "certificates")
    (tmp_path / "compose.yaml").write_text(
        json.dumps({"services": {"web": {"image": "x", "mem_limit": "32m"}}})
    )

    done = auditor("run", "compose.yaml", "--path=compose", "--shared-host", "--format=json")

    assert (done.status, done.json["errors"]) == (0, []), done.stderr
    assert done.json["cleanup"]["verified"]
