# shellcheck shell=bash disable=SC2207
_oc_merge() {
    local words
    case $3 in
    --layout) words="session board" ;;
    --window) words="" ;;
    *) words="--layout --window --help --version" ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}
complete -F _oc_merge oc-merge
