"""Name a file's format from its first bytes. File names play no part."""

import re

from replik.core.errors import InputError

_SIGNATURE_BYTES = 1024
_CONVERT = "convert it to JPEG, PNG or TIFF"
DEVELOP_RAW = "export it as JPEG or TIFF from a raw converter"

# Names are Pillow's. The first match wins: AVIF is a kind of HEIF, and CR2 looks like TIFF.
_READABLE = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"(?:II[*+]\0|MM\0\*)(?!....CR\x02)",
    "BMP": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6]\s+[#\d]",
    "AVIF": rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,8}?avi[fs])",
    "HEIF": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
}

_REFUSED = {
    ("camera raw", DEVELOP_RAW): (
        rb"II\*\0....CR\x02|....ftypcrx |IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|II....HEAPCCDR|FOVb|\0MRM"
    ),
    ("PDF", "export its pages as pictures, for example with pdftoppm"): rb"%PDF-",
    ("SVG", "render it to PNG"): rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml.*|<!--.*|<!DOCTYPE svg.*)?<svg[\s>]",
    ("PostScript", "render it to PNG"): rb"%!PS|\xc5\xd0\xd3\xc6",
    ("video", "export single frames as pictures"): (
        rb"....ftyp(?:iso|mp4|qt  |M4V|3g|avc1)|RIFF....AVI |\x1a\x45\xdf\xa3"
    ),
    ("big-endian BigTIFF", "save it as little-endian TIFF"): rb"MM\0\+",
    ("Photoshop", _CONVERT): rb"8BPS",
    ("GIMP", _CONVERT): rb"gimp xcf ",
    ("JPEG 2000", _CONVERT): rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    ("JPEG XR", _CONVERT): rb"II\xbc",
    ("OpenEXR", _CONVERT): rb"\x76\x2f\x31\x01",
    ("Radiance HDR", _CONVERT): rb"#\?(?:RADIANCE|RGBE)",
    ("ICO or ICNS", _CONVERT): rb"\0\0\x01\0[^\0]\0|icns\0",
    ("DjVu", _CONVERT): rb"AT&TFORM",
    ("DICOM", _CONVERT): rb".{128}DICM",
    ("DDS", _CONVERT): rb"DDS \x7c",
    ("QOI", _CONVERT): rb"qoif",
    ("PAM or PFM", _CONVERT): rb"P[7Ff]\n",
}


def identify(data: bytes) -> str:
    """The name of a readable format. Anything else raises InputError."""
    head = data[:_SIGNATURE_BYTES]
    for name, signature in _READABLE.items():
        if re.match(signature, head, re.DOTALL):
            return name
    for (name, remedy), signature in _REFUSED.items():
        if re.match(signature, head, re.DOTALL):
            raise unsupported(name, remedy)
    raise InputError("not_an_image", "the file does not start like any known picture format")


def unsupported(name: str, remedy: str = _CONVERT) -> InputError:
    """The refusal of a format that is known but not read."""
    return InputError("unsupported_format", f"{name} is not supported: {remedy}")
