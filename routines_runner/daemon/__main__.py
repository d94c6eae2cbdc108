from routines_runner.daemon.lifecycle import main

main()
