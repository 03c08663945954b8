"""Small clips whose frames show their own numbers."""

from fractions import Fraction

import av
import numpy as np

_STEP = 8


def numbered(count, size=(64, 48)):
    return [np.full((size[1], size[0], 3), 10 + _STEP * n, np.uint8) for n in range(count)]


def shown_number(pixels):
    return round((np.median(pixels) - 10) / _STEP)


def write_clip(
    path, frames, codec="libx264", fps=10, ticks=None, options=None, prepare=None, alter=None
):
    """`prepare` may change the stream before it starts, and `alter` the list of its packets."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, fps, options)
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt = {"mjpeg": "yuvj420p", "ffv1": "bgr0", "png": "rgb24"}.get(
            codec, "yuv420p"
        )
        if prepare:
            prepare(stream)
        packets = []
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24")
            picture.pts, picture.time_base = tick, 1 / Fraction(fps)
            packets += stream.encode(picture)
        packets += stream.encode(None)
        container.mux(alter(packets) if alter else packets)
    return path


def damage(path, numbers, kept=0):
    """Overwrites the stored bytes of these frames, after the share that is `kept`."""
    with av.open(path) as container:
        places = sorted((x.pts, x.pos, x.size) for x in container.demux(video=0) if x.size)
    with path.open("rb+") as file:
        for number in numbers:
            _, start, size = places[number]
            file.seek(start + int(kept * size))
            file.write(b"\xff" * (size - int(kept * size)))
    return path
