"""A repair as steps for whoever owns the packages: pip, uv, a project, conda or an image."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.action import Action, AddSearchPath, DropSearchPath, Fix, SetVariable
from cudawhy.model.evidence import Command
from cudawhy.model.package import Package
from cudawhy.model.place import Place
from cudawhy.model.plan import Owner, Pick, Plan, Preload, Step
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import can_preload
from cudawhy.plan.installs import index_lines, install_arguments, pick_of
from cudawhy.plan.repair import Repair
from cudawhy.plan.search import family
from cudawhy.plan.validated import is_nameable
from cudawhy.remedy.dialects import steps_of
from cudawhy.remedy.rebuild import rebuild_fix
from cudawhy.remedy.situation import Situation

NEW_VENV = "gpu-venv"
_CONDA_NAMES = {"torch": "pytorch"}


def plan_of(repair: Repair, place: Place) -> Plan:
    draft, before = repair.end, repair.start.snapshot
    where = Situation(before, place)
    touched = {*draft.removals, *(pick.name for pick in draft.picks)}
    changed = [package for package in before.packages if package.name in touched]
    plan = Plan(draft.picks, (), removals=draft.removals, notes=draft.notes)
    if python := repair.other_python:
        program = ("py", f"-{python}") if place.is_windows else (f"python{python}",)
        why = (
            f"No build for Python {repair.start.setting.python} has code for this GPU, "
            f"so use {python}:"
        )
        making = Step((*program, "-m", "venv", NEW_VENV), False, why)
        return _venv_recipe(making, draft.picks, (), where)[0]
    if touched and _needs_new_venv(before, changed):
        plan, where = _in_new_venv(plan, draft, where)
    elif touched:
        plan = _through_owner(plan, where, changed)
    where = where._replace(snapshot=before._replace(packages=draft.snapshot.packages))
    fixes = [rebuild_fix(package, where, is_step=True) for package in draft.rebuilds]
    hooks = [fix for fix in draft.fixes if any(isinstance(a, Preload) for a in fix.actions)]
    fixes += [_without_paths(fix, before) for fix in draft.fixes if fix not in hooks]
    plan = _with_hooks(plan, hooks, where) if hooks else plan
    plan = _with_hooks_if_needed(plan, repair)
    by_hand = (step for fix in fixes for step in steps_of(fix, where))
    return plan._replace(steps=(*plan.steps, *by_hand))


def _with_hooks(plan: Plan, hooks: Sequence[Fix], where: Situation) -> Plan:
    """One command writes them all. It plans afresh, so it may follow an install by hand."""
    actions = [action for fix in hooks for action in fix.actions if isinstance(action, Preload)]
    owner = plan.owner if plan.steps else "uv" if where.place.owner == "uv" else "pip"
    together = Fix(" ".join(fix.say for fix in hooks), tuple(actions[:1]))
    steps = (step._replace(automatic=owner != "nobody") for step in steps_of(together, where))
    return plan._replace(steps=(*plan.steps, *steps), owner=owner, preloads=tuple(actions))


def _with_hooks_if_needed(plan: Plan, repair: Repair) -> Plan:
    """A package that should find the wheels of its own extra may yet miss some."""
    if plan.owner == "nobody" or not can_preload(repair.start.snapshot):
        return plan
    settled = {*plan.removals, *(preload.package for preload in plan.preloads)}
    lacking = (p for p in repair.start.blamed("library-not-installed") if p.name not in settled)
    unsure = (Preload(package.name) for package in lacking if is_nameable(package))
    return plan._replace(preloads=(*plan.preloads, *unsure))


def _without_paths(fix: Fix, snapshot: Snapshot) -> Fix:
    """A saved snapshot or an image could have forged them."""

    def holds_path(action: Action) -> bool:
        if isinstance(action, DropSearchPath):
            return set(snapshot.entries_of(action.variable)) != set(action.entries)
        is_preload = isinstance(action, SetVariable) and action.name == "LD_PRELOAD"
        return is_preload or isinstance(action, AddSearchPath)

    if snapshot.is_first_hand or not any(map(holds_path, fix.actions)):
        return fix
    return Fix(f"{fix.say} Run `cudawhy check` on that machine for the exact line.")


def _through_owner(plan: Plan, where: Situation, changed: Sequence[Package]) -> Plan:
    snapshot, python = where.snapshot, where.snapshot.interpreter
    installers = {package.installer for package in changed or snapshot.packages}
    is_ours = snapshot.is_first_hand
    if (
        snapshot.kind in ("image", "container")
        or where.place.is_throwaway
        or where.place.is_image_build
    ):
        return plan._replace(steps=(_dockerfile_step(plan, where),))
    if "poetry" in installers:
        from cudawhy.remedy.dialects.poetry import poetry_steps

        return plan._replace(steps=tuple(poetry_steps(plan.builds, _declared(plan.removals))))
    if python and python.kind in ("uv-project", "uv lock"):
        owner: Owner = "uv-project" if is_ours else "nobody"
        return plan._replace(steps=tuple(_project_steps(plan, snapshot)), owner=owner)
    if snapshot.kind == "lock":
        return plan._replace(steps=(_requirements_step(plan),))
    if any(package.installer == "conda" for package in changed):
        return _through_conda(plan, where, changed)
    # A system's own Python is never changed by us, even where pip has put packages into it.
    is_ours = is_ours and not (python and python.externally_managed)
    owner = "nobody" if not is_ours else "uv" if where.place.owner == "uv" else "pip"
    commands = _pip_commands(plan.builds, plan.removals, where)
    return plan._replace(steps=tuple(Step(argv, is_ours) for argv in commands), owner=owner)


def _pip_commands(
    picks: Sequence[Pick], removals: Sequence[str], where: Situation, *options: str
) -> Iterator[Command]:
    if removals:
        yield where.pip("uninstall", *options, *removals)
    for arguments in install_arguments(picks, where.place.owner == "uv"):
        yield where.pip("install", *options, *arguments)


def _dockerfile_step(plan: Plan, where: Situation) -> Step:
    python = where.snapshot.interpreter
    commands = _pip_commands(plan.builds, plan.removals, where, "--no-cache-dir")
    # As a variable, since a pip from before PEP 668 would refuse the option.
    start = "RUN PIP_BREAK_SYSTEM_PACKAGES=1" if python and python.externally_managed else "RUN"
    lines = "\n".join(f"{start} {shlex.join(argv)}" for argv in commands)
    return Step(
        (), False, "Add this to the image's Dockerfile, or to one that starts FROM it:", lines
    )


def _declared(removals: Sequence[str]) -> list[str]:
    """A project names its frameworks; NVIDIA's wheels leave with them."""
    return [name for name in removals if not is_vendor(name)]


def _project_steps(plan: Plan, where: Snapshot) -> Iterator[Step]:
    from cudawhy.plan.project import project_text

    is_ours = where.is_first_hand
    project = where.interpreter.project if where.interpreter and is_ours else None
    place = ("--project", project) if project else ()
    why = (
        "In pyproject.toml, put these in place of the same packages' versions and sources and of "
        "any other PyTorch index, keeping your markers"
    )
    if gone := _declared(plan.removals):
        why += f", and take out {listed(gone)}"
    yield Step((), is_ours, f"{why}:", project_text(plan.builds))
    again = (word for p in plan.builds if p.reinstall for word in ("--reinstall-package", p.name))
    yield Step(("uv", "lock") if where.kind == "lock" else ("uv", "sync", *place, *again), is_ours)


def _requirements_step(plan: Plan) -> Step:
    why = "In the requirements, put these in place of the same packages and any other PyTorch index"
    if gone := _declared(plan.removals):
        why += f", take out {listed(gone)}"
    indexes = index_lines(plan.builds)
    lines = "\n".join((*indexes, *(pick.requirement for pick in plan.builds)))
    return Step((), False, f"{why}, and lock again:", lines)


def _through_conda(plan: Plan, where: Situation, changed: Sequence[Package]) -> Plan:
    """The catalogue knows only wheels, so conda's framework gives way to the one we judged."""
    condas = {package.name: package for package in changed if package.installer == "conda"}
    torch, python = where.snapshot.package("torch"), where.snapshot.interpreter
    keeps_torch = bool(torch and torch.installer == "conda" and torch not in changed)
    picks = [
        pick._replace(conda=_conda_spec(pick, condas[pick.name], keeps_torch))
        if pick.name in condas
        else pick
        for pick in plan.builds
    ]
    wheels = [pick for pick in picks if not pick.conda]
    leaving = [name for name in condas if name in (*plan.removals, *(p.name for p in wheels))]
    is_ours = where.snapshot.is_first_hand
    place = ("--prefix", python.prefix) if python and is_ours else ()
    commands: list[Command] = []
    if leaving:
        names = (_CONDA_NAMES.get(name, name) for name in leaving)
        commands.append(("conda", "remove", *place, "--force", *names))
    if specs := [pick.conda for pick in picks if pick.conda]:
        again = ("--force-reinstall",) if any(p.conda and p.reinstall for p in picks) else ()
        commands.append(("conda", "install", *place, *again, *specs))
    commands += _pip_commands(wheels, [n for n in plan.removals if n not in condas], where)
    note = "conda removes its own build first, so that pip overwrites none of its files."
    return plan._replace(
        builds=tuple(picks),
        removals=tuple(dict.fromkeys((*plan.removals, *leaving))),
        steps=tuple(Step(argv, is_ours) for argv in commands),
        owner="conda" if is_ours else "nobody",
        notes=(*plan.notes, *([note] if leaving and wheels else [])),
    )


def _conda_spec(pick: Pick, old: Package, keeps_torch: bool) -> str | None:
    name = _CONDA_NAMES.get(pick.name, pick.name)
    if not family(pick.name):
        return "numpy<2" if name == "numpy" and not pick.reinstall else f"{name}={pick.version}"
    if not pick.replaces:  # the same build again
        return f"{name}={pick.version}"
    if keeps_torch and name in ("torchvision", "torchaudio"):
        # Every channel has "cu" in its CUDA builds' strings: py311_cu121, cuda126_py311.
        return f"{name}={pick.version}={'*cpu*' if pick.variant == 'cpu' else '*cu*'}"
    return None


def _needs_new_venv(where: Snapshot, changed: Sequence[Package]) -> bool:
    """Where apt or a vendor owns the package, or the environment was made by another Python."""
    if any(p.installer == "system" or p.built_for_python for p in changed):
        return True
    if where.kind in ("image", "container"):
        return False
    is_vendors = any(p.name == "torch" and "a0" in (p.version or "") for p in changed)
    is_managed = where.interpreter and where.interpreter.externally_managed
    # pip has installed into /usr/local before, as it has in Colab and in most containers.
    is_pips = changed and all((p.location or "").startswith("/usr/local/") for p in changed)
    return bool((is_vendors and where.kind != "log") or (is_managed and not is_pips))


def _in_new_venv(plan: Plan, draft: Draft, where: Situation) -> tuple[Plan, Situation]:
    picks = {pick.name: pick._replace(reinstall=False) for pick in plan.builds}
    for package in filter(is_nameable, draft.snapshot.packages):
        row = None if is_vendor(package.name) else draft.row_of(package)
        if row and package.name not in picks:
            picks[row.name] = pick_of(row, draft.setting.python)._replace(why="as now")
    why = "These packages are not pip's to change, so leave them and make a virtual environment:"
    return _venv_recipe(
        Step(where.python("-m", "venv", NEW_VENV), False, why),
        list(picks.values()),
        plan.notes,
        where,
    )


def _venv_recipe(
    making: Step, picks: Sequence[Pick], notes: Sequence[str], where: Situation
) -> tuple[Plan, Situation]:
    """The plan, and the situation whose commands name the new environment."""
    program = "\\Scripts\\python.exe" if where.place.is_windows else "/bin/python"
    place = where.place._replace(python=NEW_VENV + program, owner="pip", is_notebook=False)
    inside = where._replace(place=place)
    steps = (making, *(Step(argv, False) for argv in _pip_commands(picks, (), inside)))
    note = f"Install your other packages into {NEW_VENV}, and run your program with its Python."
    return Plan(tuple(picks), steps, notes=(*notes, note)), inside
