"""Reads module images: fatbins, cubins and PTX text. They come from clients, so none is trusted."""


class ImageError(ValueError):
    """The image is damaged, or of a kind that cannot be read."""
