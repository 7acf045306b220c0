from swcctl.cli import main

main()
