import struct
import threading
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from hastcw.data.cache import image_signatures, image_tones
from hastcw.data.decoding import in_memory, map_ahead, open_image
from hastcw.data.tones import Tones
from hastcw.errors import HastcwError
from tests.data.pictures import noise


@pytest.mark.parametrize(
    ("name", "mode", "stored", "seen"),
    [
        ("grey.png", "L", 90, (90, 90, 90)),
        ("bits.png", "1", 1, (255, 255, 255)),
        ("cyan.tif", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("magenta.JPG", "CMYK", (0, 255, 0, 0), (255, 0, 255)),
        ("clear.png", "RGBA", (9, 9, 9, 0), (255, 255, 255)),
        ("half.png", "RGBA", (0, 0, 0, 51), (204, 204, 204)),
        ("clear-grey.png", "LA", (9, 0), (255, 255, 255)),
        ("deep.png", "I;16", 100 * 257, (100, 100, 100)),
        ("deep.tif", "I;16", 100 * 257, (100, 100, 100)),
        ("deep.pgm", "I;16", 100 * 257, (100, 100, 100)),
        ("float.tif", "F", 0.2, (51, 51, 51)),
        ("plain.bmp", "RGB", (1, 2, 3), (1, 2, 3)),
    ],
)
def test_every_mode_becomes_the_colour_that_a_viewer_shows(tmp_path, name, mode, stored, seen):
    Image.new(mode, (8, 8), stored).save(tmp_path / name)
    image = open_image(tmp_path / name)
    assert (image.mode, image.getpixel((4, 4))) == ("RGB", seen)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("photometric", "seen"), [("minisblack", 51), ("miniswhite", 204), ("rgb", 51)])
def test_a_deep_tiff_shows_as_its_tags_say(tmp_path, photometric, seen, compression, byteorder):
    for dtype, fifth in ("f2", 0.2), ("f4", 0.2), ("f8", 0.2), ("u2", 13107), ("i2", 13107), ("u4", 13107):
        values = np.full((6, 8, 3) if photometric == "rgb" else (6, 8), fifth, dtype)
        options = {"photometric": photometric, "compression": compression, "byteorder": byteorder}
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        assert np.array_equal(open_image(tmp_path / "a.tif"), np.full((6, 8, 3), seen)), dtype


def test_a_12_bit_tiff_is_white_at_4095(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.uint8([[0x33, 0x3F, 0xFF]]))
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite(12)
        tiff.pages.first.tags["ImageWidth"].overwrite(2)
    assert np.asarray(open_image(path))[0, :, 0].tolist() == [51, 255]


def test_a_float_tiff_may_have_planes_transparency_a_turn_and_missing_values(tmp_path):
    planes = np.float32([[[0.2, 0, -3.4e38]], [[0.4, 0, np.nan]], [[1, 0, 0.2]], [[1, 0, 1]]])
    options = {"planarconfig": "separate", "extrasamples": ["unassalpha"], "extratags": [(274, "H", 1, 3)]}
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", **options)
    assert np.asarray(open_image(tmp_path / "a.tif")).tolist() == [[[0, 0, 51], [255, 255, 255], [51, 102, 255]]]


def write_deep(path, values, **options):
    if path.suffix == ".tif":
        return tifffile.imwrite(path, values, photometric="rgb" if values.ndim == 3 else "minisblack", **options)
    # Pillow writes no 16-bit colour.
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2 if values.ndim == 3 else 0, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("suffix", "dtype", "options"),
    [
        (".png", "u2", {}),
        (".tif", "u2", {}),
        (".tif", "u2", {"byteorder": ">"}),
        (".tif", "u2", {"byteorder": ">", "compression": "zlib"}),
        (".tif", "f4", {}),
    ],
)
def test_a_set_of_12_bit_pictures_is_scaled_as_one(tmp_path, channels, suffix, dtype, options):
    bright = np.random.default_rng(0).integers(4000, size=(9, 7, *channels)).astype(dtype)
    files = {tmp_path / f"bright{suffix}": bright, tmp_path / f"dim{suffix}": bright // 5}
    for path, values in files.items():
        write_deep(path, values, **options)
    tones = image_tones(files)
    for path, values in files.items():
        for image in open_image(path, scale=tones), *in_memory(values, tones):
            assert np.abs(np.asarray(image) - np.atleast_3d(values) / 4095 * 255).max() < 0.6


def test_deep_colour_may_lie_in_planes(tmp_path):
    write_deep(path := tmp_path / "a.tif", np.uint16([[[819, 0]], [[1638, 0]], [[4095, 0]]]), planarconfig="separate")
    assert open_image(path, scale=image_tones([path])).getpixel((0, 0)) == (51, 102, 255)


@pytest.mark.parametrize(
    ("tones", "value"), [(Tones(integers=(0, 4095)), np.uint16(30000)), (Tones(), np.uint16(3000)), (Tones(), 200.0)]
)
def test_a_picture_on_another_scale_than_the_training_set_is_refused(tmp_path, tones, value):
    write_deep(tmp_path / "a.tif", np.full((8, 8), value))
    with pytest.raises(HastcwError, match=rf"a\.tif: its values run from {value:g}.*scale of the training"):
        open_image(tmp_path / "a.tif", scale=tones)


def test_dark_deep_pictures_differ_as_much_as_their_8_bit_copies(tmp_path):
    for seed in range(2):
        (grey := noise(seed, 32, 32).convert("L")).save(tmp_path / f"plain{seed}.png")
        write_deep(tmp_path / f"deep{seed}.png", np.asarray(grey, np.uint16) * 4)
    deep, plain = (image_signatures(sorted(tmp_path.glob(f"{kind}*"))) for kind in ("deep", "plain"))
    np.testing.assert_allclose(deep, plain, atol=0.01)


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.png", "RGBA"), ("a.png", "P"), ("a.tif", "RGB")])
def test_a_colour_profile_is_applied_except_for_earlier_runs(tmp_path, name, mode):
    """This profile is sRGB's with the red and blue primaries exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exchanged = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.new("RGB", (4, 4), (204, 102, 0)).convert(mode).save(path := tmp_path / name, icc_profile=exchanged)
    for image in open_image(path, scale=Tones()), *in_memory(Image.open(path), Tones()):
        assert image.getpixel((0, 0)) == pytest.approx((0, 102, 204), abs=1)
    assert open_image(path).getpixel((0, 0)) == (204, 102, 0)


def test_a_damaged_profile_does_not_spoil_a_sound_picture(tmp_path):
    noise(0).save(tmp_path / "a.png", icc_profile=b"no profile")
    assert np.array_equal(open_image(tmp_path / "a.png", scale=Tones()), noise(0))


@pytest.mark.parametrize("count", [3, 4])
def test_a_few_grey_pictures_are_not_taken_for_a_colour_one(count):
    x = np.random.default_rng(0).integers(256, size=(count, 28, 28), dtype=np.uint8)
    with pytest.raises(HastcwError, match=rf"one colour picture or {count} grey ones.*x\[None\].*x\[:, None\]"):
        in_memory(x)
    assert np.array_equal([image.getchannel(0) for image in in_memory(x[:, None])], x)
    assert np.array_equal(in_memory(x[None, :3]), x[None, :3].transpose(0, 2, 3, 1))


def test_a_tiff_of_many_bands_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((8, 8, 5), "f4"), photometric="minisblack", planarconfig="contig")
    with pytest.raises(HastcwError, match=r"a\.tif: a TIFF that is neither grey nor RGB"):
        open_image(tmp_path / "a.tif")


def test_a_palettes_transparent_entry_is_white(tmp_path):
    image = Image.new("P", (2, 1))
    image.putpalette([0, 0, 0, 200, 0, 0])
    image.putpixel((1, 0), 1)
    image.save(tmp_path / "a.gif", transparency=0)
    assert np.asarray(open_image(tmp_path / "a.gif")).tolist() == [[[255, 255, 255], [200, 0, 0]]]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_pillow_turns_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise(0).save(path := tmp_path / f"a{suffix}", exif=exif)
    with path.open("rb") as file:
        upright = ImageOps.exif_transpose(Image.open(file))
    assert upright.size == ((12, 10) if orientation < 5 else (10, 12))
    assert np.array_equal(open_image(path), upright)


def test_faulty_tags_do_not_spoil_a_sound_picture(tmp_path):
    noise(0).save(tmp_path / "a.png", exif=b"Exif\0\0not a directory of tags")
    assert np.array_equal(open_image(tmp_path / "a.png"), noise(0))


def test_the_content_tells_the_format_not_the_name(tmp_path):
    noise(0).save(tmp_path / "a.jpg", format="PNG")
    assert np.array_equal(open_image(tmp_path / "a.jpg"), noise(0))


def test_a_large_jpeg_is_decoded_small_but_not_too_small(tmp_path):
    Image.new("RGB", (1600, 1200)).save(tmp_path / "a.jpg")
    assert open_image(tmp_path / "a.jpg", short_side=256).size == (400, 300)
    assert open_image(tmp_path / "a.jpg").size == (1600, 1200)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    noise(0).save(path := tmp_path / "huge.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(HastcwError, match=r"huge\.png: over the limit of 80,000,000 pixels"):
        open_image(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp"])
def test_a_truncated_file_is_refused_even_when_it_is_decoded_small(tmp_path, suffix):
    noise(0, 64, 64).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(HastcwError, match=f"cut{suffix}: damaged"):
        open_image(path, short_side=1)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"%!PS-Adobe-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_what_is_not_a_picture_is_refused_by_name(tmp_path, content):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(HastcwError, match=r"a\.jpg: not an image"):
        open_image(tmp_path / "a.jpg")


@pytest.mark.parametrize(("cores", "processes", "threads"), [(24, 1, 24), (24, 2, 12), (1, 2, 1), (256, 1, 32)])
def test_each_core_gets_a_decoding_thread(monkeypatch, cores, processes, threads):
    def work(_):
        all_at_work.wait(timeout=30)
        return threading.get_ident()

    monkeypatch.setattr("os.cpu_count", lambda: cores)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    all_at_work = threading.Barrier(threads)
    assert len(set(map_ahead(work, range(3 * threads)))) == threads
