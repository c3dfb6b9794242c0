# shellcheck shell=bash disable=SC2207
_oc_fmt() {
    local words
    case $3 in
    --markup) words="html plain discord slack feishu ntfy" ;;
    --view) words="all turns alerts" ;;
    --detail) words="brief normal full" ;;
    --hide) words="user system assistant thinking tool_call tool_result error compaction reset model_change silent main direct group cron hook node subagent heartbeat other" ;;
    --mask) words="" ;;
    *) words="--markup --view --detail --hide --mask --text --help --version" ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}
complete -F _oc_fmt oc-fmt
