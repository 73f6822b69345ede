import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.runtimes.docker.reasons import harmless

ERRORS = {
    'exec: "tool --password={0}": executable file not found in $PATH: unknown': "executable file not found",
    'exec: "/bin/tool {0}": stat /bin/tool {0}: no such file or directory': "its command cannot be run",
    "failed to mount local volume: mount //nas/a:/b, data: password={0}": "mount local volume",
    "failed to initialize logging driver: bad token {0}": "logging driver",
    "a plug-in said {0}": "docker inspect",
}


@pytest.mark.parametrize(("error", "kept"), ERRORS.items())
@given(tail=st.text(max_size=12))
def test_the_cause_is_kept_and_what_the_user_wrote_is_not(error, kept, tail):
    said = harmless(error.format(f"hunter2{tail}"))

    assert kept in said
    assert "hunter2" not in said
