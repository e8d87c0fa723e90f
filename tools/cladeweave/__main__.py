from cladeweave.cli.main import main

main()
