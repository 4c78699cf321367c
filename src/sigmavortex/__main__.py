from sigmavortex.cli import main

main()
