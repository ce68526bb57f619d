"""What a distribution's own files say about how it was built."""

import posixpath
import re
from typing import List, Optional, Set, Tuple

from ..binary.binaries import Json
from .distributions import Distribution
from .linkage import code_of
from .stack import Stack, required_name
from .survey import binaries_of, survey

_MOST_LIBRARIES_READ = 64  # of one package; some ship thousands of precompiled kernels
_GPU_WORD = r"(?:^|[/_.-])(?:cuda|gpu|cu\d\d)(?![a-z])"


def gpu_binaries(stack: Stack, distribution: Distribution) -> List[str]:
    """Its own binaries that hold GPU code or link to the stack, the largest first."""
    found = []
    glance = survey(stack, distribution)
    is_worth_reading = glance.get("uses_gpu") or glance.get("is_odd")
    for path in binaries_of(stack, distribution) if is_worth_reading else ():
        if stack.is_cuda_library(path):
            continue  # a copy of NVIDIA's, which says nothing about the package
        facts = stack.binaries.describe(path)
        if facts and (facts["has_code"] or any(map(stack.is_stack_library, facts["needed"]))):
            found.append((-facts["size"], path))
        elif path in stack.binaries.damaged and _needs_a_framework(stack, distribution):
            found.append((0, path))
    return [path for _, path in sorted(found)][:_MOST_LIBRARIES_READ]


def _needs_a_framework(stack: Stack, distribution: Distribution) -> bool:
    names = map(required_name, distribution.metadata()[1])
    return any("family" in stack.record(name) for name in names)


class Build:
    """`main` holds the libraries without which it cannot use the GPU; `lazy`, its other ones."""

    def __init__(self, stack: Stack, distribution: Distribution, torch_cuda: Optional[str]) -> None:
        self._stack, self._binaries, self._distribution = stack, stack.binaries, distribution
        self._record = stack.record(distribution.name)
        self._is_framework = "family" in self._record
        self.facts = stack.facts(distribution)
        if "one_for_each_cuda" in self._record:
            self.main, self.lazy = self._for_cuda(torch_cuda), self._own("lazy")
        else:
            self.main, self.lazy = self._on_record() if "main" in self._record else self._guessed()
        self._readable = [path for path in self.main if self._binaries.describe(path)]
        self._needed = [name for path in self._readable for name in self._fact(path, "needed")]

    def _fact(self, path: str, name: str) -> List[str]:
        return (self._binaries.describe(path) or {}).get(name) or []

    def _with_code(self, paths: List[str]) -> List[str]:
        return [path for path in paths if self._fact(path, "has_code")]

    def _own(self, key: str) -> List[str]:
        return self._stack.own_files(self._distribution, self._record.get(key, []))

    def _on_record(self) -> Tuple[List[str], List[str]]:
        candidates = self._own("main")
        return (self._with_code(candidates) or candidates)[:1], self._own("lazy")

    def _guessed(self) -> Tuple[List[str], List[str]]:
        binaries = self._for_this_torch(gpu_binaries(self._stack, self._distribution))
        with_code = self._without_adapters(self._with_code(binaries))
        if self._are_backends(with_code):
            return [], with_code
        # torch's extensions call their core module `_C`, and optional kernels `_C_something`.
        names = {path: posixpath.basename(path) for path in with_code}
        core = [path for path in with_code if names[path].startswith(("_C.", "_C_stable"))][:1]
        main = core or [path for path in with_code if not names[path].startswith("_C_")]
        return main if with_code else binaries[:1], [p for p in with_code if p not in main]

    def _are_backends(self, paths: List[str]) -> bool:
        """Whether they are an optional CUDA part beside CPU ones, as in gpt4all and implicit.

        Without a framework here, that part is probably what the user is asking about.
        """
        own, stack = self._distribution, self._stack
        if not paths or not stack.has_framework or self._record or re.search(_GPU_WORD, own.name):
            return False
        inner = {own.path(relative): relative.partition("/") for relative in own.native_files}
        is_named = {path: bool(re.search(_GPU_WORD, rest)) for path, (_, _, rest) in inner.items()}
        top = inner[paths[0]][0]
        return (
            all(is_named[path] for path in paths)
            and any(not named and inner[path][0] == top for path, named in is_named.items())
            and not any(map(self._frameworks_linked_by, paths))
        )

    def _frameworks_linked_by(self, path: str) -> Set[str]:
        return set(filter(None, map(self._stack.framework_providing, self._fact(path, "needed"))))

    def _without_adapters(self, paths: List[str]) -> List[str]:
        """A library that stands alone may come with operators for frameworks that are optional."""
        plugs_into = {path: self._frameworks_linked_by(path) for path in paths}
        if not paths or plugs_into[paths[0]] or "companion_of" in self._record:
            return paths
        lines = (line for line in self._distribution.metadata()[1] if "extra ==" not in line)
        required = {self._stack.record(required_name(line)).get("family") for line in lines}
        return [path for path in paths if plugs_into[path] <= required]

    def _for_this_torch(self, paths: List[str]) -> List[str]:
        """Of one library for each torch release, it loads none but the installed release's."""
        start = len(self._distribution.location)
        tags = {
            path: re.findall(r"torch_?(\d)[._]?(\d{1,2})(?!\d)", path[start:]) for path in paths
        }
        torch = self._stack.by_name.get("torch")
        if not torch or len({found[-1] for found in tags.values() if found}) < 2:
            return paths
        installed = tuple(torch.version.split(".")[:2])
        return [path for path, found in tags.items() if not found or found[-1] == installed]

    def _for_cuda(self, torch_cuda: Optional[str]) -> List[str]:
        """Of one library for each CUDA release, the one that is nearest to torch's."""
        choice = self._record["one_for_each_cuda"]
        wanted = self._stack.variables.get(choice["variable"]) or torch_cuda or ""
        paths = self._stack.own_files(self._distribution, [choice["prefix"] + "*"])
        shipped = {int(n): path for path in paths for n in re.findall(r"cuda(\d{3})\.\w+$", path)}
        if not shipped or not re.fullmatch(r"\d\d\.?\d", wanted):
            return []
        goal = int(wanted.replace(".", ""))
        best = min(shipped, key=lambda n: (n // 10 != goal // 10, n > goal, abs(n - goal)))
        self.facts["cuda"] = f"cu{best}"
        stem, suffix = posixpath.splitext(shipped[best])
        twin = stem + choice["for_old_gpus"] + suffix
        return [shipped[best], *([twin] if twin in paths else [])]

    def unstated_needs(self) -> List[str]:
        """The wheel with its libraries, or the torch releases that it has a library for."""
        own = self._distribution
        if "libraries_in" in self._record:
            return [f"{own.name.replace(*self._record['libraries_in'])}=={own.version}"]
        pattern = self._record.get("one_for_each_torch")
        if not pattern or "loads_one_for_torch" not in self.facts:
            return []
        paths = self._stack.own_files(self._distribution, [pattern])
        found = filter(None, (re.search(r"_(\d+\.\d+\.\d+)\.\w+$", path) for path in paths))
        versions = sorted((m.group(1) for m in found), key=lambda v: list(map(int, v.split("."))))
        return [f"torch>={versions[0]},<={versions[-1]}"] if versions else []

    def fields(self, tag: str) -> Json:
        """Fields of the model's Package. `tag` is its local version, or conda's build string."""
        prefix = len(self._distribution.location) + 1
        codes = [code_of(self._stack, p, p[prefix:], p in self.main) for p in self.main + self.lazy]
        fields: Json = {"code": [code for code in codes if code]}
        if "one_for_each_cuda" in self._record:
            fields["code"] = _as_one(fields["code"])
        other_maker = re.search(r"rocm[\d.]*|xpu", tag) if tag else None
        has_cuda = False if other_maker else self._has_cuda(bool(fields["code"]))
        fields["has_cuda"] = has_cuda
        if has_cuda:
            fields.update(self._cuda_fields(tag))
        elif has_cuda is False and "version" in self._record.get("facts", {}):
            fields["variant"] = other_maker.group() if other_maker else "cpu"
        return dict(fields, built_for=self._built_for(tag), **self._abi_fields())

    def _has_cuda(self, has_code: bool) -> Optional[bool]:
        if self.facts.get("cuda") in ("None", "False") or self.facts.get("has_cuda") == "False":
            return False
        if has_code or "cuda" in self.facts or self._record.get("compiles_at_run_time"):
            return True
        if any(map(self._stack.is_cuda_library, self._needed)):
            return True
        lacks_main = self._is_framework and not self.main and self._distribution.native_files
        return False if self._readable or lacks_main else None

    def _cuda_fields(self, tag: str) -> Json:
        cuda = _cuda_in(self.facts.get("cuda", "")) or _cuda_in_tag(tag)
        if not cuda or ("." not in cuda and not self._is_framework):
            signed = filter(None, map(self._binaries.nvcc_release, self._readable))
            linked = filter(None, map(_cuda_in_library_name, self._needed))
            cuda = next(signed, None) or cuda or next(linked, None) or self._cuda_by_cublas()
        is_exact = bool(cuda and "." in cuda)
        has_variants = "version" in self._record.get("facts", {}) or _cuda_in_tag(tag)
        fields = {
            "built_with_cuda": cuda,
            "cuda_minor_known": is_exact or not cuda,
            "variant": f"cu{cuda}".replace(".", "") if is_exact and has_variants else None,
        }
        if self._record.get("declares_targets"):
            lists = map(self._binaries.declared_targets, self._own("bindings"))
            return dict(fields, declared_targets=next(lists, []))
        return fields

    def _cuda_by_cublas(self) -> Optional[str]:
        """With a static runtime, the cuBLAS that it opens by name still gives the major."""
        if not any("dlopen_named" in step for step in self._record.get("steps", [])):
            return None
        named = (name for path in self._readable for name in self._binaries.named_libraries(path))
        found = filter(None, (re.fullmatch(r"libcublas\.so\.(1[1-9])", name) for name in named))
        return next((match.group(1) for match in found), None)

    def _built_for(self, tag: str) -> Optional[Json]:
        linked = filter(None, map(self._stack.framework_providing, self._needed))
        framework = self._record.get("companion_of") or next(linked, None)
        if not framework or self._is_framework or not self.main:
            return None
        version = self.facts.get("built_for", "").partition("+")[0] or _torch_in_tag(tag)
        return {"framework": framework, "version": version}

    def _abi_fields(self) -> Json:
        fields: Json = {}
        core = [] if self._is_framework else self._readable[:1]
        for path in (self._own("bindings")[:1] or core) if "numpy" in self._stack.by_name else ():
            mark = self._binaries.numpy_interface(path)
            if mark.get("through") != "cython":
                fields.update(numpy_abi=mark.get("abi"), least_numpy=mark.get("least"))
            if mark.get("through") == "pybind11" and not self._is_framework:
                fields["numpy_user"] = {"path": path, "vital": False}
        for path in self._own("cxx_abi") or core:
            if self._fact(path, "needed") and not self._fact(path, "is_pe"):
                fields["cxx11_abi"] = self._binaries.uses_cxx11_abi(path)
        return fields


def _as_one(codes: List[Json]) -> List[Json]:
    """Twins of which the package picks the one that suits the GPU serve whatever either serves."""
    if len(codes) < 2:
        return codes
    groups = (group for code in codes for group in code["containers"])
    targets = sorted({target for group in groups for target in group["targets"]})
    return [dict(codes[0], containers=[{"targets": targets, "number": 1}])]


def _cuda_in(text: str) -> Optional[str]:
    """Reads "12.4", "cu124", Windows' "112" and a bare major."""
    digits = text[2:] if text.startswith("cu") else text
    if digits.isdigit() and (len(digits) == 3 or (len(digits) == 2 and digits >= "70")):
        digits = f"{digits[:-1]}.{digits[-1]}"
    found = re.match(r"[1-9][0-9]?(\.[0-9])?(?!\d)", digits)
    return found.group() if found else None


def _cuda_in_tag(tag: str) -> Optional[str]:
    found = re.search(r"cu(?:da)?(\d{1,2}\.\d(?!\d)|\d{2,3})", tag) if tag else None
    return _cuda_in(found.group(1)) if found else None


def _cuda_in_library_name(name: str) -> Optional[str]:
    found = re.match(r"libcudart.*\.so\.([\d.]+)|cudart64_(\d+)", name)
    cuda = _cuda_in(found.group(1) or found.group(2)) if found else None
    return "11" if cuda == "11.0" else cuda  # every CUDA 11 has that name


def _torch_in_tag(tag: str) -> Optional[str]:
    """flash-attn writes +cu12torch2.4, and PyG +pt24cu121."""
    found = re.search(r"torch(\d)\.(\d{1,2})|\bpt(\d)(\d{1,2})", tag) if tag else None
    return ".".join(filter(None, found.groups())) if found else None
