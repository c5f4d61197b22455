"""The clouds that a command's paths stand for, and the files that their answers go to."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pointserve.cli.printing import warn
from pointserve.errors import Unusable
from pointserve.formats import OUTPUTS, SUFFIXES, is_cloud_file

_NAMED_SKIPS = 10


@dataclass(frozen=True)
class Source:
    path: Path
    name: Path
    """Its path within the folder that it was found in."""

    @property
    def cloud_format(self) -> str:
        """Its own format, if that can be written."""
        suffix = self.path.suffix[1:].lower()
        return suffix if suffix in OUTPUTS else "ply"


def find_clouds(paths: list[Path], outputs: tuple[Path | None, ...] = ()) -> list[Source]:
    """Each file given, and the clouds in each folder, except earlier `outputs` within it."""
    found: dict[Path, Source] = {}
    for path in paths:
        sources = _search(path, outputs) if path.is_dir() else [Source(path, Path(path.name))]
        found |= {source.path: source for source in sources}
    return list(found.values())


def stems(sources: list[Source]) -> list[Path]:
    """Each name without its suffix, unless that alone tells it from another."""
    bare = [source.name.with_suffix("") for source in sources]
    # Some file systems ignore case.
    shared = Counter(str(stem).lower() for stem in bare)
    names = [
        s.name if shared[str(b).lower()] > 1 else b for s, b in zip(sources, bare, strict=True)
    ]
    for name, count in Counter(str(name).lower() for name in names).most_common(1):
        if count > 1:
            raise Unusable(f"two inputs are called {name}: give the folder that holds them both")
    return names


def check_apart(inputs: list[Path], outputs: list[Path]) -> None:
    identities = {_identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and _identity(output) in identities:
            raise Unusable(f"{output} is the input, which would be lost: pick a new name")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _search(folder: Path, outputs: tuple[Path | None, ...]) -> list[Source]:
    root = folder.resolve()
    within = [out.resolve() for out in outputs if out and root in out.resolve().parents]
    clouds, skipped = [], []
    for path in sorted(path for path in folder.rglob("*") if not path.is_dir()):
        name = path.relative_to(folder)
        if any((root / name).is_relative_to(output) for output in within):
            continue
        if not any(part.startswith(".") for part in name.parts) and _may_be_cloud(path):
            clouds.append(Source(path, name))
        else:
            skipped.append(str(name))
    if skipped:
        more = f" and {len(skipped) - _NAMED_SKIPS} more" * (len(skipped) > _NAMED_SKIPS)
        listed = ", ".join(skipped[:_NAMED_SKIPS]) + more
        warn(f"skipped {len(skipped)} in {folder}, as hidden or not clouds: {listed}")
    if not clouds:
        raise Unusable(f"{folder} holds no cloud that ends in {' '.join(SUFFIXES)}")
    return clouds


def _may_be_cloud(path: Path) -> bool:
    try:
        return is_cloud_file(path)
    except OSError:  # Reading it will say why.
        return True
