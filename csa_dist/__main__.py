from csa_dist.cli import main

main()
