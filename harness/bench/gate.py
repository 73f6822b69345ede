"""`validate` on one Compose project, and on a repository."""

import re
from collections.abc import Iterator

from harness.bench.inputs import EXAMPLES, compose_file
from harness.bench.targets import Comparison
from harness.bench.timing import Bench, Command
from harness.tools import install_peer

_MANIFESTS = 300
_PROJECTS = 20
# CPU and memory limits. It must not ask its maker's servers for anything.
_CHECKOV = "--framework kubernetes --check CKV_K8S_11,CKV_K8S_13 --skip-download --quiet --soft-fail"
_BARE = "import os, sys, typer, yaml, msgspec; os.execvp(sys.argv[1], sys.argv[1:])"
# Where the docker CLI has a Compose, that is the one which deploys.
_RESOLVE = 'docker compose -f "$0" config --format=json || exec docker-compose -f "$0" config --format=json'
_ONE_BY_ONE = 'for folder in "$0"/*; do (cd "$folder" && docker-compose config --format json) || exit; done'


def one_project(bench: Bench) -> Iterator[Comparison]:
    (folder := bench.folder / "one-project").mkdir()
    file = compose_file(folder, 12).rename(folder / "compose.yaml")
    ours, peer, floor = bench.time(
        [bench.auditor, "validate", file],
        [install_peer("compose-lint"), "--fail-on=critical", file],
        [bench.python, "-c", _BARE, "sh", "-c", _RESOLVE, file],
    )
    work = "validate, one Compose project"
    yield Comparison(work, ours, "compose-lint", peer, 1)
    yield Comparison(work, ours, "the floor: importing typer, yaml and msgspec, then `compose config`", floor)


def repository(bench: Bench) -> Iterator[Comparison]:
    projects = bench.folder / "projects"
    validate: Command = [bench.auditor, "validate", "--require=cpu,memory"]
    bench.environment["CKV_SKIP_PACKAGE_UPDATE_CHECK"] = "true"
    three = (EXAMPLES / "kubernetes/atlas.yaml").read_text()
    one = re.sub(r"(?s) +initContainers:.*?\n(?= +containers:)", "", three.partition("\n")[2])
    for size, template in (("one container", one), ("three containers", three)):
        (manifests := bench.folder / size.replace(" ", "-")).mkdir()
        for number in range(_MANIFESTS):
            (manifests / f"{number}.yaml").write_text(template.replace("atlas", f"app-{number}"))
        checkov: Command = [install_peer("checkov"), "-d", manifests, *_CHECKOV.split()]
        ours, peer = bench.time([*validate, manifests], checkov, seconds=30)
        work = f"validate, {_MANIFESTS} manifests of {size}"
        yield Comparison(work, ours, "checkov's two limit checks", peer, 1 / 20)

    for number in range(_PROJECTS):
        (folder := projects / f"p{number}").mkdir(parents=True)
        compose_file(folder, 5).rename(folder / "compose.yaml")
    ours, peer = bench.time([*validate, projects], ["sh", "-c", _ONE_BY_ONE, projects])
    yield Comparison(
        f"validate, {_PROJECTS} Compose projects", ours, "`compose config` on each in turn", peer, 1.25
    )
