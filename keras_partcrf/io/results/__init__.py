"""Files of keypoints: a store that poses gather in, and a module for each format."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from keras_partcrf.io.results.coco import write_coco
from keras_partcrf.io.results.deeplabcut import write_deeplabcut
from keras_partcrf.io.results.sleap import require_sleap, write_sleap
from keras_partcrf.io.results.store import Results, Section
from keras_partcrf.io.results.table import write_table
from keras_partcrf.io.sources import Source

__all__ = ["Results", "Section", "Writer", "result_files", "writer_for"]

Writer = Callable[[Path, Results, Sequence[Section]], None]


def writer_for(file_format: str, out: Path, max_instances: int | None = None) -> Writer:
    """A format's writer, which takes a path, `Results` and the sections to write.

    Args:
        file_format: "json", "csv", "dlc" or "slp". It raises if the format's library is absent.
        out: The folder of results, where "slp" also keeps upright copies of turned images.
        max_instances: For "dlc", the least number of individuals that get columns.

    Example:
        >>> write = writer_for("dlc", Path("poses"), max_instances=2)
    """
    if file_format == "slp":
        require_sleap()
    writers: dict[str, Writer] = {
        "json": write_coco,
        "csv": write_table,
        "dlc": partial(write_deeplabcut, least_individuals=max_instances or 1),
        "slp": partial(write_sleap, copies=out / "upright"),
    }
    return writers[file_format]


def result_files(file_format: str, sources: Sequence[Source], out: Path) -> dict[Source, Path]:
    """The file that gets each source's keypoints. DeepLabCut has one for each video.

    Args:
        file_format: As in `writer_for`.
        sources: The input files.
        out: The folder of results.

    Example:
        >>> clip = Source(Path("clip.mp4"), is_video=True, pages=1, name="clip")
        >>> result_files("json", [clip], Path("poses"))[clip].name
        'keypoints.json'
    """
    if file_format != "dlc":
        return dict.fromkeys(sources, out / f"keypoints.{file_format}")
    return {x: x.output(out, ".csv") if x.is_video else out / "keypoints.csv" for x in sources}
