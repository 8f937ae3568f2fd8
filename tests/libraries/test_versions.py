import pytest

from gpupool.wire.libraries import version_of
from tests.support.library_sets import install, toolkit


@pytest.mark.parametrize(
    ("name", "version"),
    [("libcublas.so.13.1.0.3", (13, 1, 0)), ("libcudnn.so.9.19.0", (9, 19, 0)), ("libcudnn.so.9.1", None)],
)
def test_a_toolkit_has_it_in_the_real_name(tmp_path, name, version):
    assert version_of(toolkit(tmp_path, name) / ".".join(name.split(".")[:3])) == version


def test_wheels_of_two_cudas_share_a_site_packages(tmp_path):
    old = install(tmp_path, "nvidia_cusparse_cu12-12.5.8.93", "cusparse", "libcusparse.so.12")
    new = install(tmp_path, "nvidia_cusparse-12.6.3.3", "cu13", "libcusparse.so.12")
    install(tmp_path, "nvidia_cublas-13.1.0.3", "cu13", "libcublas.so.13")
    assert version_of(old / "libcusparse.so.12") == (12, 5, 8)
    assert version_of(new / "libcusparse.so.12") == (12, 6, 3)
    assert version_of(new / "libcublas.so.13") == (13, 1, 0)


def test_of_two_wheels_that_list_a_file_the_one_that_wrote_it_counts(tmp_path):
    install(tmp_path, "nvidia_cudnn_cu13-9.19.0.56", "cudnn", "libcudnn.so.9")
    folder = install(tmp_path, "nvidia_cudnn_cu12-9.8.0.87", "cudnn", "libcudnn.so.9")
    (tmp_path / "nvidia_cudnn_cu13-9.19.0.56.dist-info/RECORD").touch()
    assert version_of(folder / "libcudnn.so.9") == (9, 8, 0)


def test_a_wheels_file_is_known_through_links_and_rpaths(tmp_path):
    file = install(tmp_path / "site", "nvidia_cufft-12.0.0.61", "cu13", "libcufft.so.12") / "libcufft.so.12"
    (tmp_path / "site/torch/lib").mkdir(parents=True)
    (tmp_path / "libcufft.so").symlink_to(file)
    assert version_of(tmp_path / "site/torch/lib/../../nvidia/cu13/lib/libcufft.so.12") == (12, 0, 0)
    assert version_of(tmp_path / "libcufft.so") == (12, 0, 0)
    file.symlink_to(file.rename(tmp_path / "stored"))
    assert version_of(file) == (12, 0, 0)


def test_a_file_that_no_wheel_lists_has_none(tmp_path):
    folder = install(tmp_path, "nvidia_cublas-13.1.0.3", "cu13", "libcublas.so.13")
    (folder / "libcufft.so.12").touch()
    assert version_of(folder / "libcufft.so.12") is None
    assert version_of(folder / "libcurand.so.10") is None
