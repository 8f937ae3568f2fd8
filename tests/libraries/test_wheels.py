import pytest

from gpupool_agent.libraries.wheels import read_wish, requirements


@pytest.mark.parametrize(
    ("items", "packages"),
    [
        ("cublas==13.1.0 cudnn==9.19.0", "cublas==13.1.0 cudnn-cu13==9.19.0 cuda-nvrtc==13"),
        ("cudnn==9.10.2 cublas==12.8.4", "cublas-cu12==12.8.4 cudnn-cu12==9.10.2 cuda-nvrtc-cu12==12"),
        ("cudnn", "cudnn-cu13==9 cublas==13 cuda-nvrtc==13"),
        ("cublas==12 cublas==13", "cublas-cu12==12 cublas==13"),
        ("cufft==11", "cufft-cu12==11 nvjitlink-cu12==12 cuda-nvrtc-cu12==12"),
        ("cusolver", "cusolver==12 nvjitlink==13 cublas==13 cusparse==12"),
        ("cusolver==11.7.3", "cusolver-cu12==11.7.3 nvjitlink-cu12==12 cublas-cu12==12 cusparse-cu12==12"),
        ("cusparse==12.5.8", "cusparse-cu12==12.5.8 nvjitlink-cu12==12"),
        ("cusparse==12.6.3", "cusparse==12.6.3 nvjitlink==13"),
        ("curand==10.3.9 cublas", "curand-cu12==10.3.9 cublas-cu12==12"),
        ("cuRAND==10.4.0.35", "curand==10.4.0.35"),
    ],
)
def test_libraries_become_nvidias_packages(items, packages):
    wanted = requirements([read_wish(item) for item in items.split()])
    assert sorted(wanted) == sorted(f"nvidia-{package}.*" for package in packages.split())
