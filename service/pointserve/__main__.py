from pointserve.cli.main import main

main()
