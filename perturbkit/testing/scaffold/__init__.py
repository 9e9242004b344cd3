"""Writing a new plugin package."""

import re
import string
import tempfile
from importlib import resources
from pathlib import Path

import attrs

from perturbkit import registry
from perturbkit.errors import InputError

_TEMPLATES = {
    "pyproject.toml": "pyproject.toml.txt",
    "README.md": "README.md.txt",
    "$module/__init__.py": "hooks.py.txt",
    "$module/effect.py": "effect.py.txt",
    "tests/test_$effect.py": "test.py.txt",
}
# These would overwrite the modules of the plugins that come with perturbkit.
_RESERVED = ("effects", "augmentation", "neural", "sphere")


@attrs.frozen
class Plugin:
    """The names in a new package."""

    folder: Path
    effect: str
    distribution: str
    module: str
    class_name: str


def write_plugin(name: str, folder: Path | None = None) -> Plugin:
    """Write a package whose effect is called `name`, into a folder that is new or empty."""
    plugin = _named(name, Path(folder or name).expanduser())
    target, names = plugin.folder.resolve(), attrs.asdict(plugin)
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{plugin.folder} already exists. Choose another name or --folder.")
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target) as draft:
            for path, template in _TEMPLATES.items():
                text = (resources.files(__name__) / "templates" / template).read_text("utf-8")
                file = Path(draft, string.Template(path).substitute(names))
                file.parent.mkdir(exist_ok=True)
                file.write_text(string.Template(text).substitute(names), "utf-8")
            for written in list(Path(draft).iterdir()):
                written.rename(target / written.name)
    except OSError as error:
        raise InputError(f"Cannot write {plugin.folder}: {error.strerror}.") from None
    return plugin


def _named(name: str, folder: Path) -> Plugin:
    stem = re.sub(r"^perturbkit[-_]", "", name.lower())
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", stem) or len(stem) > 60:
        raise InputError(
            f"{name!r} cannot name a package. Start with a letter, and use at most 60 letters "
            "and digits, with - or _ between words. To choose where it goes, use --folder."
        )
    words = re.split("[-_]", stem)
    effect, distribution = "_".join(words), "-".join(["perturbkit", *words])
    taken = registry.current().entries["effect"].get(effect)
    if effect in _RESERVED or (taken and taken.origin != distribution):
        owner = taken.origin if taken else "perturbkit"
        raise InputError(f"The name {effect!r} is already taken by {owner}.")
    class_name = "".join(map(str.capitalize, words)) + "Effect" * (words[-1] != "effect")
    return Plugin(folder, effect, distribution, f"perturbkit_{effect}", class_name)
