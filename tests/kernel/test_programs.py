import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.kernel.programs import VARIABLES, declared_settings, running_settings, tmpfs_settings
from auditor.model.instance import Command

MIB, GIB = 1 << 20, 1 << 30


def command(line, executable="", **environment):
    return Command(tuple(shlex.split(line)), environment, executable)


def certain(settings):
    return [each.amount for each in settings if each.amount and each.certain]


@pytest.mark.parametrize(
    ("line", "environment", "amounts"),
    [
        ("/opt/jdk/bin/java -Xmx1G -XX:MaxHeapSize=512m -jar app.jar", {}, [512 * MIB]),
        ("java -cp lib -jar -Xmx1g app.jar -Xmx2g", {}, [GIB]),
        ("java -m app/Main -Xmx2g", {}, []),
        ("java -Xmx1g @options Main", {}, []),
        ("java @options -Xmx1g Main", {}, [GIB]),
        ("java Main", {"JAVA_OPTS": "-Xmx1g"}, []),
        ("java -XX:MaxRAM=8g -XX:MaxRAMPercentage=50 Main", {}, [4 * GIB]),
        ("java -XX:-UseContainerSupport -Xmx64m Main", {}, [64 * MIB]),
        ("tini -- sh -ec 'cd /app && exec java -Xmx1g Main'", {}, [GIB]),
        ("sh -c 'java -Xmx1g $JAVA_OPTS Main'", {}, []),
        ("sh -c 'echo java -Xmx1g'", {}, []),
        ("env _JAVA_OPTIONS=-Xmx64m java -Xmx1g Main", {}, [64 * MIB]),
        ("sleep 5", {"JAVA_TOOL_OPTIONS": "-Xmx1g", "NODE_OPTIONS": "--max-old-space-size=512"}, []),
        ("npm start", {"NODE_OPTIONS": "--max-old-space-size=512"}, [512 * MIB]),
        ("node -r dotenv/config --max-old-space-size=512 a.js", {}, [512 * MIB]),
        ("docker-entrypoint.sh postgres -c shared_buffers=1GB -c shared_buffers=16384", {}, [128 * MIB]),
        ("-c shared_buffers=1GB", {}, [GIB]),
        ("redis-server --maxmemory 1g --maxmemory-policy allkeys-lru", {}, [10**9]),
        ("redis-server --maxmemory 0", {}, []),
        ("app", {"GOMEMLIMIT": "1GiB"}, [GIB]),
        ("app", {"GOMEMLIMIT": "off"}, []),
        ("app", {"DOTNET_GCHeapHardLimit": "10000000"}, [256 * MIB]),
    ],
)
def test_each_program_has_its_own_precedence(line, environment, amounts):
    assert certain(declared_settings(command(line, **environment))) == amounts


def test_a_variable_is_in_doubt_where_the_program_is_not_known():
    (setting,) = declared_settings(command("", JAVA_TOOL_OPTIONS="-Xmx1g"))
    assert (setting.amount, setting.certain) == (GIB, False)


def test_a_title_over_the_arguments_leaves_those_that_it_was_started_with():
    retitled = Command(("redis-server *:6379",), {})
    started = command("docker-entrypoint.sh redis-server --maxmemory 1gb")
    assert certain(running_settings([retitled], started, None)) == [GIB]
    assert certain(running_settings([command("sleep 5")], started, None)) == []
    assert certain(
        running_settings([command("shop")], command("node --max-old-space-size=1024 a"), None)
    ) == [GIB]


def test_a_tmpfs_without_a_size_in_bytes_sets_nothing():
    assert [certain(tmpfs_settings(each)) for each in ("rw,size=1G", "size=50%", "mode=1777", "")] == [
        [GIB],
        [],
        [],
        [],
    ]


WORDS = (
    st.text(max_size=8)
    | st.sampled_from(
        [
            "java",
            "node",
            "sh",
            "-c",
            "env",
            "postgres",
            "redis-server",
            "--maxmemory",
            "-Xmx9g",
            "-cp",
            "-B",
            "7",
        ]
    )
    | st.sampled_from(["'", "export", "-XX:MaxRAM=1", "a=b;"])
)


@given(st.lists(WORDS, max_size=6), st.dictionaries(st.sampled_from(sorted(VARIABLES)), WORDS))
def test_no_input_breaks_it_or_reaches_a_name(words, environment):
    made = Command((*words, "hunter2"), {name: f"{value} hunter2" for name, value in environment.items()})
    for setting in (*declared_settings(made, GIB), *running_settings([made], made, GIB)):
        assert "hunter2" not in setting.name
        assert setting.amount is None or 0 < setting.amount < 1 << 63
