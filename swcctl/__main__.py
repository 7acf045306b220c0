from swcctl.cli.main import main

main()
