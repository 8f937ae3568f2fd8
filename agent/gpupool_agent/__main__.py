"""The `gpupool-agent` command."""

from gpupool.supported_systems import exit_unless_supported


def main() -> None:
    exit_unless_supported()
    from gpupool_agent import main as agent

    agent.main()


if __name__ == "__main__":
    main()
