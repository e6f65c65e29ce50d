"""What every figure needs: style, words, layout and files."""
