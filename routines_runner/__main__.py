from routines_runner.cli.main import main

main()
