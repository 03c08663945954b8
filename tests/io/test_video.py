import os
import socket
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_partcrf import InputError
from keras_partcrf.io.video import Frame, Video
from keras_partcrf.io.video_writer import video_writer
from tests.io.clips import damage, numbered, shown_number, write_clip
from tests.io.image_files import PLAIN, difference

pytestmark = pytest.mark.filterwarnings("error")


def read(path):
    faults = []
    return list(Video(path, faults.append)), faults


@pytest.mark.parametrize(
    "name, codec",
    [
        *((f"a.{x}", "libx264") for x in ("mp4", "mkv", "MTS", "h264", "avi", "flv")),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("a.mov", "png"),
        ("a.mpg", "mpeg2video"),
        ("a.wmv", "wmv2"),
        ("a.webm", "libvpx"),
    ],
)
def test_each_container_gives_every_frame_its_number_and_time(tmp_path, name, codec):
    options = {"qmax": "10"} if codec == "mpeg4" else None
    video = Video(write_clip(tmp_path / name, numbered(12), codec, 30, options=options))
    frames = list(video)
    assert [x.number for x in frames] == [shown_number(x.pixels) for x in frames] == [*range(12)]
    assert [x.time for x in frames] == pytest.approx(np.arange(12) / 30, abs=1e-3)
    assert (video.size, video.frame_count) == ((64, 48), 12)
    assert video.fps == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize("ending", ["gif", "png", "webp", "avif"])
def test_an_animated_image_is_a_video(tmp_path, ending):
    first, *rest = map(Image.fromarray, numbered(3))
    first.save(tmp_path / f"a.{ending}", save_all=True, append_images=rest, duration=[100, 300, 50])
    frames = list(Video(tmp_path / f"a.{ending}"))
    assert [(shown_number(x.pixels), x.time) for x in frames] == [(0, 0), (1, 0.1), (2, 0.4)]


@pytest.mark.parametrize("name, codec", [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_uneven_times_are_kept_and_so_is_the_length_of_a_copy(tmp_path, name, codec):
    ticks = [0, 1, 2, 12, 13, 30, 31]
    video = Video(write_clip(tmp_path / name, numbered(7), codec, ticks=ticks))
    with video_writer(tmp_path / "copy.mp4", video.size, video.fps) as write:
        for frame in video:
            write(frame)
    for frames in list(video), list(Video(tmp_path / "copy.mp4")):
        assert [x.time for x in frames] == pytest.approx(np.divide(ticks, 10))
    with av.open(tmp_path / "copy.mp4") as copy:
        assert copy.duration == 3_200_000


@given(bad=st.sets(st.integers(0, 19), min_size=1, max_size=5))
def test_damaged_frames_are_reported_and_the_rest_keep_their_numbers(tmp_path_factory, bad):
    path = write_clip(tmp_path_factory.mktemp("clip") / "a.mov", numbered(20), "mjpeg")
    frames, (fault,) = read(damage(path, bad))
    good = sorted(set(range(20)) - bad)
    assert [x.number for x in frames] == [shown_number(x.pixels) for x in frames] == good
    assert [x.time for x in frames] == pytest.approx(np.divide(good, 10))
    assert fault.endswith(": " + ", ".join(map(str, sorted(bad))))


@pytest.mark.parametrize("bad", [5, 8, 10, 29])
def test_damage_among_reordered_frames_shifts_no_number(tmp_path, bad):
    options = {"x264-params": "keyint=10:scenecut=0:bframes=3:b-adapt=0"}
    path = damage(write_clip(tmp_path / "a.mp4", numbered(30), options=options), [bad])
    with pytest.warns(UserWarning, match=rf"a\.mp4 has \d+ damaged frames?: .*\b{bad}\b"):
        frames = list(Video(path))
    assert bad not in [x.number for x in frames] and len(frames) >= 20
    assert [x.number for x in frames] == [round(x.time * 10) for x in frames]


def test_a_frame_that_decodes_in_part_is_given_and_reported(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (5, 96, 128, 3), np.uint8)
    path = write_clip(tmp_path / "a.mov", noise, "mpeg4")
    frames, (fault,) = read(damage(path, [3], kept=0.5))
    assert len(frames) == 5 and fault.endswith("1 damaged frame: 3")


def test_a_clip_trimmed_without_encoding_is_whole(tmp_path):
    def start_earlier(packets):
        for packet in packets:
            packet.pts, packet.dts = packet.pts - 18, packet.dts - 18
        return packets

    frames = list(Video(write_clip(tmp_path / "a.mp4", numbered(30), alter=start_earlier)))
    assert [(x.number, shown_number(x.pixels)) for x in frames] == [(n, n + 18) for n in range(12)]


def test_joined_recordings_count_on(tmp_path):
    path = write_clip(tmp_path / "a.ts", numbered(6))
    path.write_bytes(path.read_bytes() * 2)
    assert [x.time for x in Video(path)] == pytest.approx(np.arange(12) / 10)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_file_that_breaks_off_is_reported(tmp_path, name):
    path = write_clip(tmp_path / name, [PLAIN] * 40, "ffv1")
    os.truncate(path, path.stat().st_size // 2)
    frames, faults = read(path)
    assert 10 < len(frames) < 25 and "of its 4.0 seconds" in faults[-1]


def test_sound_that_outlasts_the_frames_is_no_fault(tmp_path):
    def add_sound(stream):
        sound = stream.container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        stream.container.mux(sound.encode(silence))

    assert len(list(Video(write_clip(tmp_path / "a.mkv", numbered(5), prepare=add_sound)))) == 5


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rotation_tag_is_obeyed(tmp_path, turns, mirrored):
    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    video = Video(write_clip(tmp_path / "a.mov", [PLAIN], "png", prepare=tag))
    expected = np.rot90(PLAIN, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(iter(video)).pixels, expected)
    assert video.size == expected.shape[1::-1]


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    video = Video(write_clip(tmp_path / "a.mp4", [PLAIN[:, ::2].copy()], prepare=widen))
    assert difference(next(iter(video)).pixels, PLAIN) < 6 and video.stretch == (2, 1)


@pytest.mark.parametrize("fps", [Fraction(196263, 1000), Fraction(30000, 1001), Fraction(1, 5)])
def test_what_is_written_plays_in_a_browser_at_any_rate_and_size(tmp_path, fps):
    pixels = PLAIN[:31, :39].copy()
    with video_writer(tmp_path / "a.mp4", (39, 31), float(fps)) as write:
        for number in range(12):
            write(Frame(pixels, number, float(number / fps)))
    content = (tmp_path / "a.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(tmp_path / "a.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace) == ("h264", "yuv420p", 6)
        assert container.duration / 1e6 == pytest.approx(12 / fps, abs=1e-3)
    frames = list(Video(tmp_path / "a.mp4"))
    assert len(frames) == 12 and difference(frames[-1].pixels[:31, :39], pixels) < 6


@pytest.mark.parametrize(
    "name, text", [("a.mp4", ""), ("a.mp4", "words"), ("a.txt", "word\n" * 900)]
)
def test_other_files_are_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} (is not a video|cannot be read)"):
        Video(tmp_path / name)


def test_neither_a_name_nor_a_playlist_opens_anything_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        clip = write_clip(tmp_path / "clip.ts", numbered(3))
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        playlists = {
            "remote.m3u8": hls.format(f"http://{address}/clip.ts"),
            "local.m3u8": hls.format(clip),
            "list.mp4": "ffconcat version 1.0\nfile clip.ts\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="is not a video"):
                Video(name)
        clip.rename(f"tcp:{address}")
        assert len(list(Video(f"tcp:{address}"))) == 3
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_leaving_a_video_early_stops_its_thread(tmp_path):
    before = threading.active_count()
    for _ in Video(write_clip(tmp_path / "a.mp4", numbered(30))):
        assert threading.active_count() == before + 1
        break
    assert threading.active_count() == before
