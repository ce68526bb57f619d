"""Brings JAX's CUDA plugin to the version of jaxlib, and leaves all else where it is."""

from __future__ import annotations

from cudawhy.formats.requirement import satisfies
from cudawhy.knowledge.catalogue import as_package, find_build
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.plan import Pick
from cudawhy.plan.draft import Draft
from cudawhy.plan.fit import cudnn_need, fits, needs_of
from cudawhy.plan.mend.libraries import hold_cudnn
from cudawhy.plan.mend.ranges import all_needs
from cudawhy.plan.search import family
from cudawhy.plan.simulate import install_of
from cudawhy.plan.validated import is_nameable


def mend_plugin(draft: Draft) -> Draft:
    snapshot, jax = draft.snapshot, draft.snapshot.package("jax")
    blamed = [p for p in draft.blamed("companion-mismatch") if family(p.name) == "jax"]
    parts = [p for p in snapshot.packages if traits_of(p.name).same_version_as]
    jaxlib, cudas = snapshot.package("jaxlib"), {part.built_with_cuda for part in parts}
    cuda = cudas.pop() if len(cudas) == 1 else None
    if not (blamed and jax and jaxlib and jaxlib.version and cuda and is_nameable(jaxlib)):
        return draft
    row = find_build("jax", jax.version or "", f"cu{cuda.major}", draft.setting.platform)
    needs = needs_of(row.requires) if row else {}
    plugin = needs.get(f"jax-cuda{cuda.major}-plugin")
    is_sound = "jaxlib" in needs and satisfies(jaxlib.version, needs["jaxlib"].specifier)
    if not (row and plugin and is_sound and fits(row, draft.setting)):
        return draft
    # Its extra raises NVIDIA's wheels to what this release needs; a toolkit's user has none.
    cudnn = cudnn_need(row)
    has_wheels = bool(cudnn and snapshot.package(cudnn.name))
    need = plugin._replace(extras=plugin.extras * has_wheels, specifier=f"=={jaxlib.version}")
    old, why = snapshot.package(plugin.name), f"it is made for {jaxlib.label}"
    pick = Pick(need.name, jaxlib.version, None, str(need), replaces=old and old.label, why=why)
    mended = draft.doing(install_of(row, pick))
    return hold_cudnn(mended, all_needs([as_package(row)])) if has_wheels else mended
