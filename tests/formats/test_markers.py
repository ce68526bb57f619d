import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudawhy.formats.markers import (
    Runtime,
    declared_on,
    marker_holds,
    may_hold,
    opposite,
)
from cudawhy.formats.requirement import declared_needs

PLATFORMS = ["linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-aarch64"]


def is_declared(marker, **options):
    return bool(list(declared_needs([f"numpy<2; {marker}"], **options)))


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ('sys_platform != "win32"', True),
        ('platform_system != "Windows" and platform_system != "Darwin"', True),
        ('sys_platform == "linux" or sys_platform == "win32"', True),
        ('platform_python_implementation == "CPython"', True),
        ('platform_machine == "aarch64"', True),
        ('sys_platform != "linux"', False),
        ('os_name == "nt"', False),
        ('python_version < "3.12"', False),
        ('extra == "cuda"', False),
        ("nonsense", True),
    ],
)
def test_without_a_runtime_it_is_any_linux(marker, expected):
    assert is_declared(marker) is expected


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ('extra == "And_CUDA"', True),
        ("(sys_platform == 'linux' or sys_platform == 'win32') and extra == 'all'", True),
        ('sys_platform == "darwin" and extra == "metal"', False),
    ],
)
def test_with_extras(marker, expected):
    assert is_declared(marker, with_extras=True) is expected


@pytest.mark.parametrize(
    ("marker", "runtime", "expected"),
    [
        ('sys_platform == "win32" and python_version < "3.9"', ("windows-x86_64", "3.8"), "always"),
        ('sys_platform == "win32" and python_version < "3.9"', ("windows-x86_64", "3.12"), "never"),
        ('sys_platform != "win32"', ("windows-x86_64", "3.8"), "never"),
        ('sys_platform != "win32"', ("linux-x86_64", "3.8"), "always"),
        ('platform_machine == "aarch64"', ("linux-x86_64", "3.8"), "never"),
        ('python_version>="3.9"', ("linux-x86_64", "3.10.2"), "always"),
        ('os_name == "nt" and extra == "Gpu"', ("windows-x86_64", "3.8"), "with an extra"),
        ('os_name != "nt" and extra == "gpu"', ("windows-x86_64", "3.8"), "never"),
        ("nonsense", ("windows-x86_64", "3.8"), "always"),
    ],
)
def test_a_runtime_decides_and_this_machine_does_not(marker, runtime, expected):
    lines = list(declared_on([f"a<2; {marker}"], Runtime(*runtime)))
    counts = [len(list(declared_needs(lines, with_extras))) for with_extras in (False, True)]
    assert counts == {"always": [1, 1], "with an extra": [0, 1], "never": [0, 0]}[expected]


def test_torchs_requirements_do_not_import_packaging():
    requires = [
        'nvidia-cudnn-cu13==9.24.0.43; platform_system == "Linux"',
        'triton~=3.8.0; platform_system == "Linux" and python_version < "3.15"',
        'numpy; extra == "tests"',
        "tomli; python_full_version < '3.11' and (sys_platform == 'win32' or os_name != 'nt')",
    ]
    program = (
        "import sys; from cudawhy.formats.requirement import declared_needs;"
        "from cudawhy.formats.markers import Runtime, declared_on;"
        "list(declared_needs(declared_on(sys.argv[1:], Runtime('linux-x86_64', '3.11'))));"
        "sys.exit('packaging' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *requires], check=True)


comparisons = st.sampled_from(
    [
        "sys_platform != 'win32'",
        'platform_machine=="x86_64"',
        "python_version < '3.11'",
        "python_full_version>='3.12.1'",
        "'win' in sys_platform",
        "os_name not  in 'nt or (and'",
    ]
)
markers = st.recursive(
    comparisons,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner),
        inner.map("({})".format),
    ),
    max_leaves=6,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(markers, st.sampled_from(PLATFORMS), st.sampled_from(["3.10", "3.12.0", "3.13"]))
def test_the_opposite_holds_where_the_marker_does_not(marker, platform, python):
    runtime = Runtime(platform, python)
    assert marker_holds(opposite(marker), runtime) != marker_holds(marker, runtime)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(markers, st.sampled_from(PLATFORMS), st.sampled_from(["3.10", "3.12.0", "3.13"]))
def test_the_quick_answer_is_packagings(marker, platform, python):
    runtime = Runtime(platform, python)
    for_packaging = f"({marker}) and os_name in 'posix nt'"
    assert marker_holds(marker, runtime) == marker_holds(for_packaging, runtime)


def test_a_bare_minor_is_a_recent_patch_and_may_be_an_early_one():
    minor, exact = Runtime("linux-x86_64", "3.11"), Runtime("linux-x86_64", "3.11.7")
    assert marker_holds('python_full_version >= "3.11.2"', minor)
    assert may_hold('python_full_version < "3.11.3"', minor)
    assert not may_hold('python_full_version < "3.11.3"', exact)
    assert may_hold('"tegra" in platform_release', exact)
