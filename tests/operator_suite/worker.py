"""worker.py DEVICE SAMPLES: runs PyTorch's samples of each operator and dtype that its input names.

It answers with pickles: first all the cases, then for each its samples' outputs and whether it can go on.
"""

import faulthandler
import os
import pickle
import re
import sys
import warnings
from itertools import islice

import numpy as np
import torch

# Before the next import, which locks these settings.
torch.backends.cudnn.deterministic = True

from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402
from torch.testing._internal.common_utils import set_rng_seed  # noqa: E402

DEVICE, MOST_SAMPLES = sys.argv[1], int(sys.argv[2]) or None
OPERATORS = {operator.full_name: operator for operator in op_db}
ON_THE_LIBRARIES = re.compile(
    r"linalg\.|fft\.|sparse|stft|conv(_transpose)?\dd|attention|functional\.(bi)?linear|matmul|einsum|cholesky"
    r"|^(add|addb|b|baddb)?mm|^(add)?mv$|dot$|^(inner|lu|qr|geqrf|ormqr|triangular_solve|pinverse|logdet)"
    r"|svd|lowrank|^matrix_exp|batch_norm|grid_sample|ctc_loss"
)
UNINITIALISED = re.compile(r"(new_)?empty|resize_")
MORE_DTYPES = (torch.bfloat16, torch.float64, torch.complex64)


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def cases():
    """Every operator comes once before any comes again, in case time runs out."""
    first, more = [], []
    for name, operator in OPERATORS.items():
        if supported := operator.supported_dtypes(DEVICE):
            main = torch.float32 if torch.float32 in supported else min(supported, key=str)
            first.append((name, name_of(main)))
            if ON_THE_LIBRARIES.search(name):
                more += [(name, name_of(each)) for each in MORE_DTYPES if each in supported and each != main]
    return first + more


def leaves(output):
    """As pairs of a kind and an array, which need no PyTorch to compare."""
    if isinstance(output, tuple | list):
        return [leaf for each in output for leaf in leaves(each)]
    if isinstance(output, torch.Tensor):
        tensor = output.detach().cpu().to_dense()
        if tensor.dtype.itemsize < 4 and tensor.is_floating_point():  # NumPy lacks most of these
            tensor = tensor.float()
        elif tensor.dtype == torch.complex32:
            tensor = tensor.cfloat()
        return [(name_of(output.dtype), np.array(tensor.numpy(force=True)))]
    array = np.array(output if isinstance(output, int | float | complex) else repr(output))
    return [(str(array.dtype), array)]


def defined_part(name, sample, output):
    if name.endswith("._efficient_attention_forward") and not sample.kwargs["dropout_p"]:
        # Without dropout, its seed and offset are made with `empty`.
        return (*output[:2], *map(torch.zeros_like, output[2:4]), *output[4:])
    return torch.zeros_like(output) if UNINITIALISED.match(name) else output


def describe(error):
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.300}"


def can_go_on():
    try:
        return torch.ones(1, device=DEVICE).item() == 1
    except Exception:
        return False


def run(name, dtype):
    """Yields the leaves of each sample's output, or its error."""
    operator = OPERATORS[name]
    set_rng_seed(0)
    try:
        for sample in islice(
            operator.sample_inputs(DEVICE, getattr(torch, dtype), set_seed=False), MOST_SAMPLES
        ):
            try:
                output = operator(sample.input, *sample.args, **sample.kwargs)
                yield leaves(defined_part(name, sample, output))
            except Exception as error:
                yield describe(error)
                if not can_go_on():
                    return
    except Exception as error:
        yield f"while making a sample, {describe(error)}"


def main():
    faulthandler.enable()
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print too
    torch.ones(1, device=DEVICE).item()
    pickle.dump(cases(), answers)
    answers.flush()
    for line in sys.stdin:
        pickle.dump((list(run(*line.split())), can_go_on()), answers)
        answers.flush()


main()
