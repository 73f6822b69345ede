"""The cases that were recorded from real kubelets, in tests/data/kubelet."""

import gzip
import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent.parent / "tests/data/kubelet"
CASES = sorted(each.parent.name for each in FOLDER.glob("*/cgroups.json"))


def recorded(case: str, name: str) -> Any:
    return json.loads((FOLDER / case / f"{name}.json").read_bytes())


def cadvisor_page(case: str) -> bytes:
    return b"container_scrape_error 0\n" + gzip.decompress((FOLDER / case / "cadvisor.txt.gz").read_bytes())
