"""Which GPUs a command asks for: by its options, else by rCUDA's variables, else by Shadowfax's hint."""

from collections.abc import Mapping
from dataclasses import replace

from gpupool.client.launcher import RunOptions
from gpupool.older_tools import rcuda
from gpupool.older_tools.shadowfax import Hint


def with_chosen_gpus(
    options: RunOptions, environment: Mapping[str, str], hint: Hint, *, has_policy: bool
) -> RunOptions:
    if options.allocation or options.places:
        return options
    has_place = options.node or options.direct or has_policy
    if count := rcuda.device_count(environment):
        options = replace(options, gpus=options.gpus or count)
        if not has_place:
            return replace(options, places=rcuda.device_places(environment, options.gpus or count))
    return options if has_place else replace(options, policy=hint.policy or options.policy)
