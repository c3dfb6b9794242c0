complete -c oc-merge -f
complete -c oc-merge -l layout -x -a 'session board'
complete -c oc-merge -l window -x
complete -c oc-merge -l help
complete -c oc-merge -l version
