from hastcw.data.transforms import image_batches

__all__ = ["image_batches"]
