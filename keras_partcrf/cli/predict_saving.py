"""Saves the keypoints of `partcrf predict`, however its run has ended."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from keras_partcrf.cli.console import counted
from keras_partcrf.cli.signals import signals_deferred
from keras_partcrf.errors import InputError
from keras_partcrf.io.files import written_whole
from keras_partcrf.io.results import Results, Section, Writer
from keras_partcrf.io.sources import Source


def partial_path(path: Path) -> Path:
    """Where an unfinished run's keypoints go, if earlier results are at `path`."""
    return path.with_suffix(f".partial{path.suffix}")


def save(results: Results, write: Writer, files: dict[Source, Path], finished: bool) -> list[Path]:
    """Writes each file for which a source was read, and returns their paths."""
    contents: dict[Path, list[Section]] = defaultdict(list)
    for section in results.sections:
        path = files[section.source]
        contents[path if finished or not path.exists() else partial_path(path)].append(section)

    def write_whole(path: Path, sections: Sequence[Section]) -> None:
        with written_whole(path) as draft:
            write(draft, results, sections)

    failures = []
    with signals_deferred():
        for path, sections in contents.items():
            try:
                write_whole(path, sections)
            except OSError as error:
                failures.append(f"{path} could not be written ({error.strerror or error})")
                with suppress(OSError):
                    refuge = Path(tempfile.mkdtemp(prefix="partcrf-"), path.name)
                    try:
                        write_whole(refuge, sections)
                    except OSError:
                        refuge.parent.rmdir()
                        raise
                    failures[-1] += f". Its keypoints are in {refuge}"
    if failures:
        raise InputError("\n".join(failures))
    return list(contents)


def describe(paths: Sequence[Path], noun: str, out: Path) -> str:
    return str(paths[0]) if len(paths) == 1 else f"{counted(len(paths), noun)} in {out}"
