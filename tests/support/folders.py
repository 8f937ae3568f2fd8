import os


def shared_folder(tmp_path_factory):
    """The same for all the workers of one run of the tests, whose own folders lie side by side."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
