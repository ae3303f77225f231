from planpact.cli import main

main()
