"""Writing a new plugin package."""

import re
import string
import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import attrs

from perturbkit import registry
from perturbkit.errors import InputError, unknown
from perturbkit.registry.discovery import HOOKS

#: Each kind has the templates KIND.py.txt and test_KIND.py.txt, and an option that names it.
OPTIONS = {
    "effect": "--effect",
    "estimator": "--estimator",
    "reader": "--format",
    "family": "--scale",
    "learner": "--learner",
    "augmenter": "--method",
}
# These would overwrite the modules of the plugins that come with perturbkit.
_RESERVED = ("effects", "estimators", "formats", "augmentation", "neural", "sphere")


@attrs.frozen
class Plugin:
    """The names in a new package. All that it offers goes by one name, each in its own hook."""

    folder: Path
    name: str
    kinds: tuple[str, ...]

    @property
    def distribution(self) -> str:
        return f"perturbkit-{self.name.replace('_', '-')}"

    @property
    def module(self) -> str:
        return f"perturbkit_{self.name}"

    def class_name(self, kind: str) -> str:
        words = self.name.removesuffix(f"_{kind}").split("_")
        if kind == "learner":  # a function
            return "_".join([*words, kind])
        return "".join(map(str.capitalize, [*words, kind]))


def write_plugin(
    name: str, folder: Path | None = None, kinds: Sequence[str] = ("effect",)
) -> Plugin:
    """Write a package with one working example of each kind, into a new or empty folder."""
    plugin = _named(name, Path(folder or name).expanduser(), kinds)
    target = plugin.folder.resolve()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{plugin.folder} already exists. Choose another name or --folder.")
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target) as draft:
            for path, text in _files(plugin).items():
                Path(draft, path).parent.mkdir(exist_ok=True)
                Path(draft, path).write_text(text, "utf-8")
            for written in list(Path(draft).iterdir()):
                written.rename(target / written.name)
    except OSError as error:
        raise InputError(f"Cannot write {plugin.folder}: {error.strerror}.") from None
    return plugin


def _files(plugin: Plugin) -> dict[str, str]:
    """The text of each file, by its path in the package."""
    name, module = plugin.name, plugin.module
    classes = {kind: plugin.class_name(kind) for kind in plugin.kinds}

    def filled(template: str, **more: str) -> str:
        text = (resources.files(__name__) / "templates" / f"{template}.txt").read_text("utf-8")
        names = {"name": name, "module": module, "distribution": plugin.distribution}
        return string.Template(text).substitute(names | more)

    imports = [f"from .{kind} import {cls}" for kind, cls in classes.items()]
    hooks = [
        f'\n\n@pk.hookimpl\ndef {HOOKS[kind]}():\n    return {{"{name}": {cls}}}'
        for kind, cls in classes.items()
    ]
    listed = [f"| `{module}/{kind}.py` | `{OPTIONS[kind]} {name}` |" for kind in classes]
    files = {
        "pyproject.toml": filled("pyproject.toml"),
        "README.md": filled("README.md", files="\n".join(listed)),
        f"{module}/__init__.py": filled(
            "hooks.py", imports="\n".join(sorted(imports)), hooks="\n".join(hooks)
        ),
    }
    for kind, cls in classes.items():
        test = name if kind == "effect" else f"{name}_{kind}"
        files[f"{module}/{kind}.py"] = filled(f"{kind}.py", class_name=cls)
        files[f"tests/test_{test}.py"] = filled(f"test_{kind}.py", class_name=cls)
    return files


def _named(name: str, folder: Path, kinds: Sequence[str]) -> Plugin:
    stem = re.sub(r"^perturbkit[-_]", "", name.lower())
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", stem) or len(stem) > 60:
        raise InputError(
            f"{name!r} cannot name a package. Start with a letter, and use at most 60 letters "
            "and digits, with - or _ between words. To choose where it goes, use --folder."
        )
    plugin = Plugin(folder, stem.replace("-", "_"), tuple(dict.fromkeys(kinds)))
    for kind in plugin.kinds:
        if kind not in OPTIONS:
            raise unknown("kind", kind, OPTIONS)
        taken = registry.current().entries[kind].get(plugin.name)
        if plugin.name in _RESERVED or (taken and taken.origin != plugin.distribution):
            owner = taken.origin if taken else "perturbkit"
            raise InputError(f"The name {plugin.name!r} is already taken by {owner}.")
    return plugin
