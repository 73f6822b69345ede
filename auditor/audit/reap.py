"""What a reaper runs once its run is dead: `python -m auditor.audit.reap JOURNAL`."""

import sys
from pathlib import Path

from auditor.audit.recover import recover
from auditor.engine.api import DEFAULT_TIMEOUT
from auditor.lab.journal import Journal

if __name__ == "__main__" and (journal := Journal.adopt(Path(sys.argv[1]), wait=True)):
    recover(journal, DEFAULT_TIMEOUT)
