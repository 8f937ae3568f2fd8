import pytest

from gpupool.client.mpi_settings import without_cuda_ipc


@pytest.mark.parametrize(
    ("chosen", "steered"),
    [
        ("", "^cuda_ipc,gdr_copy"),
        ("all", "^cuda_ipc,gdr_copy"),
        ("^tcp,cuda_ipc", "^tcp,cuda_ipc,gdr_copy"),
        ("rc,sm", "rc,sm"),
        ("rc,cuda", "rc,cuda_copy"),
        ("rc,cuda_copy,cuda_ipc,gdr_copy", "rc,cuda_copy"),
    ],
)
def test_ucx_keeps_the_users_other_transports(chosen, steered):
    assert without_cuda_ipc({"UCX_TLS": chosen})["UCX_TLS"] == steered
    assert without_cuda_ipc({"UCX_TLS": steered})["UCX_TLS"] == steered


def test_open_mpi_may_still_use_ucx_unless_the_user_has_said_when():
    assert without_cuda_ipc({})["OMPI_MCA_opal_common_ucx_tls"] == "any"
    assert "OMPI_MCA_opal_common_ucx_tls" not in without_cuda_ipc({"OMPI_MCA_pml_ucx_tls": "rc_verbs"})
