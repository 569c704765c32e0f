"""One picture as the files that scanners and converters write."""

from io import BytesIO

import cv2
import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, VLWholeSlideMicroscopyImageStorage, generate_uid

TILE = 128, 128


def picture(width=768, height=512, seed=0):
    """Smooth, so that JPEG keeps it, and nowhere the same, so that a shift shows."""
    coarse = np.random.default_rng(seed).integers(70, 230, (height // 32, width // 32, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def reduced(pixels, downsample):
    size = pixels.shape[1] // downsample, pixels.shape[0] // downsample
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def scale(across_um, down_um=None):
    dots = 1e4 / across_um, 1e4 / (down_um or across_um)
    return {"resolution": dots, "resolutionunit": "CENTIMETER"}


def jpeg(pixels, **settings):
    content = BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=95, subsampling=0, **settings)
    return content.getvalue()


def ome(path, pixels, layout="rgb", metadata=None, **settings):
    """A pyramid in sub-directories, with its colours interleaved, planar or as grey channels."""
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    settings = {"tile": TILE, "photometric": "rgb", "compression": "zlib"} | settings
    if layout == "planar":
        settings["planarconfig"] = "separate"
    elif layout == "channels":
        settings["photometric"] = "minisblack"
        sizes |= {"axes": "CYX", "Channel": {"Name": ["Blue", "Green", "Red"]}}
        pixels = pixels[..., ::-1].copy()
    levels = [reduced(pixels, downsample) for downsample in (1, 2, 4)]
    base, *others = levels if layout == "rgb" else [np.moveaxis(one, 2, 0) for one in levels]
    with tifffile.TiffWriter(path, ome=True, bigtiff=True) as tiff:
        tiff.write(base, subifds=2, metadata=sizes | (metadata or {}), **settings)
        for level in others:
            tiff.write(level, subfiletype=1, **settings)
        tiff.write(picture(96, 64), photometric="rgb", metadata={"Name": "label"})
    return path


def pages(path, pixels, downsamples=(1, 2, 4), **settings):
    """A pyramid of pages that are not flagged as reduced."""
    settings = {"tile": TILE, "photometric": "rgb", "metadata": None, **scale(0.5)} | settings
    with tifffile.TiffWriter(path) as tiff:
        for downsample in downsamples:
            tiff.write(reduced(pixels, downsample), **settings)
    return path


def svs(path, pixels, compression="jpeg"):
    description = (
        "Aperio Image Library v12\r\n768x512 (128x128) JPEG/RGB Q=95|AppMag = 20|MPP = 0.5"
    )
    settings = {"photometric": "rgb", "metadata": None, "description": description}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, tile=TILE, compression=compression, **settings)
        tiff.write(reduced(pixels, 8), **settings)
        tiff.write(reduced(pixels, 4), tile=TILE, compression=compression, **settings)
    return path


def ndpi(path, pixels, centre_nm=(0, 0)):
    """One JPEG strip. Its directory comes last, since an NDPI's pointers are twice as long."""
    x, y = centre_nm
    tags = [(65420, "I", 1, 1), (65421, "f", 1, 20.0), (65422, "i", 1, x), (65423, "i", 1, y)]
    tifffile.imwrite(
        path,
        iter([jpeg(pixels, restart_marker_blocks=16)]),
        shape=pixels.shape,
        dtype=np.uint8,
        rowsperstrip=len(pixels),
        compression="jpeg",
        photometric="ycbcr",
        subsampling=(1, 1),
        metadata=None,
        extratags=[*tags, (65424, "i", 1, 0), (271, "s", 0, "Hamamatsu")],
        **scale(0.5),
    )
    content = path.read_bytes()
    entries = int.from_bytes(content[8:10], "little")
    directory = content[8 : 10 + 12 * entries] + bytes(8 + 4 * entries)
    content += bytes(len(content) % 2)
    path.write_bytes(content[:4] + len(content).to_bytes(8, "little") + content[12:] + directory)
    return path


def vms(path, pixels):
    for name, level in ("base", pixels), ("map", reduced(pixels, 4)):
        path.with_name(f"{path.stem}-{name}.jpg").write_bytes(jpeg(level, restart_marker_blocks=8))
    path.write_text(
        "[Virtual Microscope Specimen]\r\nNoLayers=1\r\nNoJpegColumns=1\r\nNoJpegRows=1\r\n"
        f"ImageFile={path.stem}-base.jpg\r\nMapFile={path.stem}-map.jpg\r\nSourceLens=20\r\n"
        f"PhysicalWidth={500 * pixels.shape[1]}\r\nPhysicalHeight={500 * len(pixels)}\r\n"
    )
    return path


def scn(path, pixels, origin_px=(0, 0), objective="<objective>20</objective>"):
    """A Leica scan that starts at `origin_px` of its glass."""
    height, width = pixels.shape[:2]
    description = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection name="c" sizeX="1000000" sizeY="1000000"><image name="m">'
        f'<pixels sizeX="{width}" sizeY="{height}">'
        f'<dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>'
        f'<view sizeX="{500 * width}" sizeY="{500 * height}" offsetX="{500 * origin_px[0]}" '
        f'offsetY="{500 * origin_px[1]}" spacingZ="0"/><scanSettings>'
        f"<objectiveSettings>{objective}</objectiveSettings>"
        "<illuminationSettings><numericalAperture>0.4</numericalAperture>"
        "<illuminationSource>brightfield</illuminationSource></illuminationSettings>"
        "</scanSettings></image></collection></scn>"
    )
    return pages(path, pixels, (1,), description=description, compression="jpeg")


def dicom(folder, pixels, suffix=".dcm"):
    """A file for each of two levels."""
    folder.mkdir(parents=True, exist_ok=True)
    series = generate_uid()
    for downsample, kind in (1, "NONE"), (2, "RESAMPLED"):
        level, data = reduced(pixels, downsample), Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
        data.SOPClassUID, data.SOPInstanceUID = VLWholeSlideMicroscopyImageStorage, generate_uid()
        data.SeriesInstanceUID, data.DimensionOrganizationType = series, "TILED_FULL"
        data.ImageType = ["ORIGINAL" if downsample == 1 else "DERIVED", "PRIMARY", "VOLUME", kind]
        data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns = level.shape[:2]
        data.Rows, data.Columns = TILE
        data.SamplesPerPixel, data.PhotometricInterpretation = 3, "YBR_FULL_422"
        data.BitsAllocated, data.BitsStored, data.HighBit = 8, 8, 7
        data.PlanarConfiguration = data.PixelRepresentation = 0
        measures, shared = Dataset(), Dataset()
        measures.PixelSpacing = [0.0005 * downsample] * 2
        shared.PixelMeasuresSequence = [measures]
        data.SharedFunctionalGroupsSequence = [shared]
        tiles = [
            jpeg(level[top : top + 128, left : left + 128])
            for top in range(0, level.shape[0], 128)
            for left in range(0, level.shape[1], 128)
        ]
        data.NumberOfFrames, data.PixelData = len(tiles), encapsulate(tiles)
        name = f"{series}.{downsample}{suffix}"
        pydicom.dcmwrite(folder / name, data, enforce_file_format=True)
    return folder
