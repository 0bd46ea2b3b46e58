"""Limits on one picture file. They lie above what cameras, phones and scanners write."""

# An uncompressed 100-megapixel scan with four 16-bit channels takes 800 MB.
MAX_BYTES = 1 << 30

# The largest phone photos have 200 megapixels. Decoders hold up to 4 bytes a pixel.
MAX_PIXELS = 300_000_000
