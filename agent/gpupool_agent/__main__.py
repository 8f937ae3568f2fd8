from gpupool_agent.main import main

main()
