"""Steers CUDA-aware MPI libraries to copy through host memory, since ranks cannot map each other's GPUs."""

from collections.abc import Mapping

# With cuda_ipc, UCX waits for ever on a large message.
UNSERVED_TRANSPORTS = ("cuda_ipc", "gdr_copy")


def _ucx_transports(chosen: str) -> str:
    names = [name for name in chosen.removeprefix("^").split(",") if name]
    if chosen.startswith("^"):
        return "^" + ",".join(dict.fromkeys([*names, *UNSERVED_TRANSPORTS]))
    if not names or "all" in names:
        return _ucx_transports("^")
    # "cuda" is short for those two and cuda_copy.
    served = ("cuda_copy" if name in ("cuda", *UNSERVED_TRANSPORTS) else name for name in names)
    return ",".join(dict.fromkeys(served))


def without_cuda_ipc(environment: Mapping[str, str]) -> dict[str, str]:
    # Without InfiniBand, Open MPI would use UCX only for the sake of cuda_ipc. It still prefers its own ways.
    has_chosen = any(f"OMPI_MCA_{part}_ucx_tls" in environment for part in ("opal_common", "pml", "osc"))
    return {
        **({} if has_chosen else {"OMPI_MCA_opal_common_ucx_tls": "any"}),
        "OMPI_MCA_btl_smcuda_use_cuda_ipc": "0",
        "UCX_TLS": _ucx_transports(environment.get("UCX_TLS", "")),
        # Or a UCX that lacks those transports would say so, on the program's stdout.
        "UCX_WARN_INVALID_CONFIG": environment.get("UCX_WARN_INVALID_CONFIG", "n"),
    }
