"""The trained models that come with the package."""

from pathlib import Path

SHIPPED = {name: Path(__file__).with_name("weights") / f"{name}.keras" for name in ("base", "fast")}
DEFAULT_MODEL = "base"
