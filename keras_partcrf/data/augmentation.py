"""How training crops vary."""

from dataclasses import dataclass

from keras_partcrf.errors import InputError


@dataclass(frozen=True)
class Augmentation:
    """The ranges from which each training crop is drawn, uniformly.

    Attributes:
        scale: The least and the greatest magnification.
        rotation: Degrees, either way.
        shift: How far the centre moves, as a share of the crop's side.
        mirror: Whether half the crops are mirrored (flipped). It needs a skeleton with symmetries.
        colour: How far brightness, contrast and saturation vary, as a share.
        lighting: The strength of the RGB jitter of Krizhevsky et al. (2012), who used 0.1.
        stray: The share of crops that are framed badly (box jitter), from half to twice the size
            and far off centre. They teach finding a subject, and low scores for joints out of view.
        cut: The share of crops whose picture ends part of the way down the subject, and which
            frame what is left, as in a close-up (half-body).
        upturned: The share of crops that are turned by any angle, as if the subject lay or fell.
        empty: The share of crops that show no subject, and teach low scores. They are cut from
            images in which everyone is labelled.
        hidden: The share of crops in which an unlabelled joint is taught to score low. It suits
            labels that leave out just the joints that cannot be seen, as COCO's do.

    Example:
        >>> from_above = Augmentation(rotation=180, cut=0)
        >>> recipe = models.preset("base", augmentation=from_above)
    """

    scale: tuple[float, float] = (0.8, 1.2)
    rotation: float = 25.0
    shift: float = 0.05
    mirror: bool = True
    colour: float = 0.2
    lighting: float = 0.05
    stray: float = 0.1
    cut: float = 0.1
    upturned: float = 0.0
    empty: float = 0.0
    hidden: float = 0.0

    def __post_init__(self) -> None:
        if len(self.scale) != 2 or not 0 < self.scale[0] <= self.scale[1]:
            raise InputError(f"`scale` is a least and a greatest, above 0. Received: {self.scale}")
        for name in "stray", "cut", "upturned", "empty", "hidden":
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"`{name}` must be from 0 to 1. Received: {getattr(self, name)}")


NO_AUGMENTATION = Augmentation((1.0, 1.0), 0.0, 0.0, False, 0.0, 0.0, 0.0, 0.0)
