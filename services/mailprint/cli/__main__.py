from mailprint.cli.main import main

main()
