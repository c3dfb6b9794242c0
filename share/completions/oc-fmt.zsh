#compdef oc-fmt
_arguments \
    '--markup=:markup:(html plain discord slack feishu ntfy)' \
    '--view=:view:(all turns alerts)' \
    '--detail=:detail:(brief normal full)' \
    '--hide=:hide:(user system assistant thinking tool_call tool_result error compaction reset model_change silent main direct group cron hook node subagent heartbeat other)' \
    '--mask=:mask:()' \
    '--text' \
    '--help' \
    '--version'
