from limitscan.cli import main

main(prog_name="limitscan")
