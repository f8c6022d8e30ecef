from hastcw.data.cache import image_digests

__all__ = ["image_digests"]
