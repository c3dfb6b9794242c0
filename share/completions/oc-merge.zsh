#compdef oc-merge
_arguments \
    '--layout=:layout:(session board)' \
    '--window=:window:()' \
    '--help' \
    '--version'
