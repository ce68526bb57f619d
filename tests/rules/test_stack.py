"""The members of a stack against each other. The real interpreter says what is true."""

import shlex
import shutil
import sys
import time
import zipfile

import pytest

from cudawhy.formats.requirement import parse_need
from cudawhy.knowledge.known_issues import bad_pairs
from tests.support.environments import Environment


class Stack(Environment):
    def add(self, name, version, sources, requires=("numpy",)):
        if isinstance(sources, str):
            sources = {f"{name.replace('-', '_')}/__init__.py": sources}
        files = [self.write(path, text) for path, text in sources.items()]
        return self.install(name, version, files, requires)

    def found(self, severity="error", **options):
        self.report = self.check(**options)
        return [f for f in self.report["findings"] if f["severity"] == severity]

    def steps(self):
        lines = (shlex.join(step["argv"]) for step in self.report["plan"]["steps"])
        return [
            line.rpartition(f"{self.python} ")[2].removeprefix("-m pip install ")
            for line in lines
            if "ensurepip" not in line
        ]


@pytest.fixture
def stack(tmp_path):
    made = Stack(tmp_path / "env")
    made.add_torch()
    made.add_numpy("2.1.0")
    return made


PLAIN = {
    "hub/__init__.py": "def download(): pass\n",
    "hub/utils.py": "from .more import *\n",
    "hub/more.py": "KEPT = 1\n",
}
LAZY = {
    "hub/__init__.py": "import importlib\ndef attach(name): return getattr(importlib.import_module('hub.deep.files'), name)\n__getattr__ = attach\n",
    "hub/deep/__init__.py": "",
    "hub/deep/files.py": "def download(): pass  # it was fetch\n",
}


@pytest.mark.parametrize(
    ("provider", "consumer", "wanted"),
    [
        (PLAIN, "from hub import download, fetch\n", "hub.fetch"),
        (PLAIN, "from hub import (\n    download,  # (new)\n    fetch as get,\n)\n", "hub.fetch"),
        (PLAIN, "from hub import download, \\\r\n    fetch\r\n", "hub.fetch"),
        (PLAIN, "import os, hub.legacy as old\n", "hub.legacy"),
        (PLAIN, "from hub.utils import KEPT, LOST\n", "hub.utils.LOST"),
        (PLAIN, "from . import inner\n", "hub.inner_name"),
        (LAZY, "from hub import download, fetch\n", "hub.fetch"),
    ],
)
def test_a_name_that_the_provider_lacks_is_an_error_that_names_both(
    stack, provider, consumer, wanted
):
    stack.add("hub", "2.0", provider, ())
    sources = {"painter/__init__.py": consumer, "painter/inner.py": "from hub import inner_name\n"}
    stack.add("painter", "1.0", sources, ("numpy", "hub"))
    assert stack.run("import painter").returncode
    (error,) = stack.found()
    assert (error["cause"], error["code"]) == ("not-gpu", "package-versions-clash")
    assert error["summary"] == f"painter 1.0 fails: it needs {wanted}, which hub 2.0 does not have."
    (search,) = error["commands"]
    assert search[:8] == [
        sys.executable,
        "-m",
        "cudawhy",
        "fix",
        "--verify",
        "--apply",
        "--python",
        str(stack.python),
    ]


@pytest.mark.parametrize(
    ("provider", "consumer"),
    [
        (PLAIN, "try:\n    from hub import fetch\nexcept ImportError:\n    pass\n"),
        (PLAIN, "def later():\n    import absent\n"),
        (PLAIN, '"""Use it so:\n\nfrom hub import fetch\nimport absent\n"""\n'),
        (PLAIN, "import hub\nhub.fetch = hub.download\nfrom hub import fetch\n"),
        (PLAIN, "import sys, hub\nsys.modules['hub.legacy'] = hub\nimport hub.legacy\n"),
        (PLAIN, "import sys\nsys.path.append(__path__[0] + '/vendor')\nimport bundled\n"),
        (PLAIN, "from hub.utils import KEPT\nimport json, os.path, xml.etree.ElementTree\n"),
        (
            PLAIN,
            "import numpy as np\ndef later(x=1):\n    return np.float_\nif x := 0:\n    np.float_\n",
        ),
        (LAZY, "from hub import download\n"),
        (PLAIN, 'QUOTES = \'"""\'\n"""\nimport absent\n"""\n'),
        (
            {"hub/__init__.py": "import numpy\nnumpy.float_ = float\n"},
            "import hub\nimport numpy as np\nK = np.float_\n",
        ),
        (
            {"hub/__init__.py": "float_ = 1\n"},
            "import numpy as onp\nimport hub as np\nK = np.float_\n",
        ),
        (
            {
                "hub/__init__.py": "import sys\nsys.path.insert(0, __path__[0] + '/in')\n",
                "hub/in/lent.py": "",
            },
            "import hub\nimport lent\n",
        ),
        (
            {
                "hub/__init__.py": "from . import _fill\n",
                "hub/_fill.py": "import sys, os\nvars(sys.modules['hub']).update(getcwd=os.getcwd)\n",
            },
            "from hub import getcwd\n",
        ),
        ({"hub/__init__.py": "globals().update({'fe' + 'tch': 1})\n"}, "from hub import fetch\n"),
        (
            {"hub/__init__.py": "import os\ndef __getattr__(name): return getattr(os, name)\n"},
            "from hub import getcwd\n",
        ),
        ({"hub/__init__.py": "from os.path import *\n"}, "from hub import abspath\n"),
        ({"hub/__init__.py": "import json\n__path__ += json.__path__\n"}, "import hub.scanner\n"),
        (
            {"hub.py": "import sys, os\nsys.modules['hub.moves'] = os\n"},
            "from hub.moves import sep\n",
        ),
    ],
)
def test_imports_that_work_raise_no_alarm(stack, provider, consumer):
    stack.add("hub", "2.0", provider, ())
    sources = {
        "painter/__init__.py": consumer,
        "painter/vendor/bundled.py": "",
        "painter/unused.py": "import absent\n",
    }
    stack.add("painter", "1.0", sources, ("numpy", "hub"))
    assert stack.run("import painter").stderr == ""
    assert stack.found() == []
    assert stack.report["verdict"] == "ok"


def test_a_removed_requirement_is_one_finding_and_is_installed_in_the_range_of_all(stack):
    stack.add("painter", "1.0", "import yaml\n", ("numpy", "PyYAML>=5.1"))
    stack.add("easel", "1.0", "import painter\n", ("torch", "painter", "pyyaml>=5.4,<7"))
    (error,) = stack.found()
    assert (error["cause"], error["code"]) == ("broken-install", "requirement-missing")
    assert error["summary"] == "painter 1.0 fails: it needs yaml, and pyyaml is not installed."
    assert "it also breaks easel" in [fact["fact"] for fact in error["evidence"]]
    assert stack.steps() == ["'pyyaml>=5.4,<7'"]
    assert stack.found("warning") == []


def test_a_module_of_no_known_distribution_is_not_installed_by_its_name(stack):
    stack.add("painter", "1.0", "import inhouse\n")
    (error,) = stack.found()
    assert error["summary"] == "painter 1.0 fails: it needs inhouse, which is not installed."
    assert stack.report["plan"] is None


def test_an_unmet_range_is_a_warning_until_an_import_shows_harm(stack):
    stack.add("hub", "1.0", PLAIN, ())
    stack.add("painter", "1.0", "from hub import download\n", ("numpy", "hub>=2", "spare"))
    assert stack.found() == []
    assert [(f["code"], f["summary"]) for f in stack.found("warning")] == [
        ("requirement-missing", "painter 1.0 requires spare, but it is not installed."),
        ("requirement-unmet", "painter 1.0 requires hub>=2, but hub 1.0 is installed."),
    ]
    stack.write("painter/__init__.py", "from hub import fetch\n")
    assert len(stack.found()) == 1
    assert stack.steps() == ["'hub>=2'"]


def test_no_range_is_offered_that_would_break_another_package(stack):
    stack.add("hub", "1.0", PLAIN, ())
    stack.add("painter", "1.0", "from hub import fetch\n", ("numpy", "hub>=2"))
    stack.add("easel", "1.0", "", ("numpy", "hub<2"))
    (error,) = stack.found()
    assert stack.report["plan"] is None
    assert error["commands"][0][2:5] == ["cudawhy", "fix", "--verify"]


def test_what_lies_outside_the_stack_or_applies_elsewhere_is_left_alone(stack):
    stack.add("website", "1.0", "import absent\n", ("absent",))
    stack.add(
        "painter",
        "1.0",
        "",
        (
            "numpy",
            'pywin32; sys_platform == "win32"',
            'old; python_version < "3.5"',
            'pytest; extra == "test"',
        ),
    )
    stack.add("triton", "3.1.0", "import setuptools\n", ())
    assert stack.found() == []
    assert not [f for f in stack.found("warning") if f["code"].startswith("requirement")]


def test_a_package_that_checks_its_ranges_fails_outside_them(stack):
    stack.add("tokenizers", "0.22.0", "", ())
    stack.add("transformers", "4.40.0", "", ("numpy", "tokenizers>=0.19,<0.20"))
    (error,) = stack.found()
    assert (
        error["summary"]
        == "transformers 4.40.0 requires tokenizers>=0.19,<0.20, but tokenizers 0.22.0 is installed."
    )
    assert stack.steps() == ["'tokenizers>=0.19,<0.20'"]


def test_a_known_pair_moves_the_member_and_holds_the_framework(stack):
    stack.add("transformers", "5.21.0", "")
    (error,) = stack.found()
    assert (
        error["summary"] == "transformers 5.21.0 requires torch>=2.6, but torch 2.5.1 is installed."
    )
    assert stack.steps() == ["'transformers<5.20' torch==2.5.1"]


def test_a_known_issue_gives_the_range_that_no_metadata_does(stack):
    stack.add("huggingface-hub", "0.36.0", "", ())
    stack.add(
        "diffusers",
        "0.25.1",
        "from huggingface_hub import cached_download\n",
        ("numpy", "huggingface-hub>=0.20.2"),
    )
    assert len(stack.found()) == 1
    assert stack.steps() == ["'huggingface-hub>=0.20.2,<0.26'"]


def test_every_known_pair_can_be_read():
    assert bad_pairs()
    for pair in bad_pairs():
        assert parse_need(pair.member).specifier and parse_need(pair.needs).specifier
        assert not pair.cure or parse_need(pair.cure).name == parse_need(pair.member).name


@pytest.mark.parametrize(
    "use", ["KIND = np.float_", "def f(kind=np.float_): pass", "class A:\n    kind = np.float_"]
)
def test_an_attribute_that_numpy_removed_fails_where_the_import_evaluates_it(stack, use):
    stack.add("painter", "1.0", f"import numpy as np\n{use}\n")
    assert "float_" in stack.run("import painter").stderr
    (error,) = stack.found()
    assert "it needs numpy.float_, which numpy 2.1.0 does not have" in error["summary"]


@pytest.mark.parametrize(
    ("protobuf", "generated", "wanted"),
    [
        (
            "5.27.0",
            "\n_runtime_version.ValidateProtobufRuntimeVersion(\n _runtime_version.Domain.PUBLIC,\n 6,\n 31,\n 1,\n '')",
            "protobuf>=6.31.1",
        ),
        (
            "6.31.1",
            "\n_runtime_version.ValidateProtobufRuntimeVersion(\n _runtime_version.Domain.PUBLIC,\n 6,\n 31,\n 1,\n '')",
            None,
        ),
        ("4.25.8", "fields=[\n    _descriptor.FieldDescriptor()]", "protobuf<4"),
        ("3.20.3", "fields=[\n    _descriptor.FieldDescriptor()]", None),
    ],
)
def test_generated_code_needs_the_protobuf_of_its_time(stack, protobuf, generated, wanted):
    stack.add("protobuf", protobuf, {"google/protobuf/__init__.py": ""}, ())
    stack.add(
        "painter",
        "1.0",
        {"painter/__init__.py": "from . import a_pb2\n", "painter/a_pb2.py": generated},
    )
    errors = stack.found()
    assert (stack.steps() if errors else None) == (wanted and [shlex.quote(wanted)])


def test_a_module_in_the_working_folder_counts(stack, tmp_path):
    stack.add("painter", "1.0", "import settings\n")
    (tmp_path / "settings.py").write_text("")
    assert stack.found(cwd=tmp_path) == []


def test_a_package_that_came_without_its_requirements_gets_them_all_at_once(stack):
    stack.add("painter", "1.0", "import pandas\nimport yaml\n", ("numpy", "pandas>=2", "pyyaml"))
    assert len(stack.found()) == 1
    assert stack.steps() == ["'pandas>=2' pyyaml"]


def test_a_torch_that_is_gone_comes_back_in_a_build_for_the_gpu(tmp_path):
    stack = Stack(tmp_path / "env")
    stack.add("painter", "1.0", "import torch\n", ("torch>=2",))
    (error,) = stack.found(gpu="GTX 1080")
    assert "+cu126" in shlex.join(error["commands"][-1])


def test_modules_that_start_up_hooks_and_archives_supply_count(stack, tmp_path):
    stack.add("hub", "2.0", PLAIN, ())
    stack.write("sitecustomize.py", "import sys, os\nsys.modules['hub.legacy'] = os\n")
    with zipfile.ZipFile(stack.site / "packed-1.0-py3.egg", "w") as egg:
        egg.writestr("packed/__init__.py", "")
    stack.write("easy-install.pth", "./packed-1.0-py3.egg\n")
    (tmp_path / "checkout/mine").mkdir(parents=True)
    (tmp_path / "checkout/mine/__init__.py").write_text("")
    finder = f"""import sys, importlib.machinery as m
MAPPING = {{'mine': '{tmp_path}/checkout/mine'}}
class Finder:
    def find_spec(name, *_):
        return m.PathFinder.find_spec(name, [MAPPING[name][:-5]]) if name in MAPPING else None
sys.meta_path.append(Finder)
"""
    hooks = {
        "__editable___mine_finder.py": finder,
        "__editable__.mine.pth": "import __editable___mine_finder\n",
    }
    stack.add("mine", "1.0", hooks, ())
    stack.add("painter", "1.0", "import hub.legacy, packed, mine\n")
    assert stack.run("import painter").stderr == ""
    assert stack.found() == []


def test_a_folder_of_data_hides_no_fault(stack, tmp_path):
    stack.add("hub", "2.0", PLAIN, ())
    stack.add("painter", "1.0", "from hub import fetch\n")
    (tmp_path / "hub").mkdir()
    assert stack.run("import painter", cwd=tmp_path).returncode
    assert len(stack.found(cwd=tmp_path)) == 1


def test_another_flavour_meets_a_requirement_and_is_not_overwritten(stack):
    stack.add("opencv-python-headless", "4.10.0", {"cv2/__init__.py": ""})
    stack.add("painter", "1.0", "import cv2, yaml\n", ("numpy", "opencv-python>=4.6", "pyyaml"))
    assert len(stack.found()) == 1
    assert stack.steps() == ["pyyaml"]


def test_a_declared_requirement_is_missed_even_by_a_package_that_changes_the_path(stack):
    stack.add(
        "painter", "1.0", "import sys\nsys.path.append('.')\nimport jinja2\n", ("numpy", "jinja2")
    )
    assert [error["code"] for error in stack.found()] == ["requirement-missing"]


@pytest.mark.parametrize(("source", "severity"), [("import shell\n", "error"), ("", "warning")])
def test_a_lost_requirement_is_an_error_only_where_an_import_meets_it(stack, source, severity):
    stack.add("shell", "1.0", {"shell/__init__.py": "", "shell/main.py": ""}, ())
    shutil.rmtree(stack.site / "shell")
    stack.add("painter", "1.0", source, ("numpy", "shell"))
    assert [found["code"] for found in stack.found(severity)] == ["file-missing"]


def test_the_cache_notices_a_folder_that_appears_and_a_file_that_is_edited(stack, tmp_path):
    stack.add("painter", "1.0", "import settings\n")
    variables = {"PYTHONPATH": str(tmp_path / "later")}
    time.sleep(2.1)  # files that have just changed are not cached
    assert len(stack.found(variables=variables)) == 1
    (tmp_path / "later").mkdir()
    (tmp_path / "later/settings.py").write_text("")
    assert stack.found(variables=variables) == []
    assert len(stack.found()) == 1
    stack.write("painter/__init__.py", "")
    assert stack.found() == []


def test_brackets_that_never_close_cost_no_more_than_the_file(stack):
    stack.add("painter", "1.0", '"""' + "\nfrom a import (" * 100_000 + '"""')
    assert stack.found() == []


@pytest.mark.parametrize(
    "line", ["import pkg_resources", "__import__('pkg_resources').declare_namespace(__name__)"]
)
def test_another_packages_import_hook_excuses_only_what_it_could_supply(stack, line):
    stack.add("hub", "1.0", "import sys\nsys.meta_path.reverse()\n", ())
    stack.add("painter", "1.0", f"import hub\n{line}\n")
    (error,) = stack.found()
    assert "it needs pkg_resources" in error["summary"]
    assert stack.steps() == ["'setuptools<81'"]


def test_nothing_is_installed_for_a_package_that_must_go_anyway(stack):
    stack.add("huggingface-hub", "2.0", "import wire\n", ("wire",))
    stack.add("transformers", "4.40.0", "import huggingface_hub\n", ("numpy", "huggingface-hub<1"))
    assert len(stack.found()) == 2
    assert stack.steps() == ["'huggingface-hub<1'"]
