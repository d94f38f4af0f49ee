from tmbench.cli import main

main()
