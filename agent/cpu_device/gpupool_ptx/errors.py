"""Why a module or a kernel cannot run. The driver turns `status` into CUDA's error code."""


class RefusalError(Exception):
    status: str


class InvalidPtxError(RefusalError):
    status = "invalid-ptx"


class InvalidImageError(RefusalError):
    status = "invalid-image"


class NoPtxError(RefusalError):
    status = "no-ptx"


class UnsupportedError(RefusalError):
    """Valid PTX that the CPU device cannot run."""

    status = "unsupported"


class NoCompilerError(RefusalError):
    status = "no-compiler"


class UndefinedSymbolError(RefusalError):
    status = "undefined"


class DuplicateSymbolError(RefusalError):
    status = "duplicate"
