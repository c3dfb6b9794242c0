complete -c oc-fmt -f
complete -c oc-fmt -l markup -x -a 'html plain discord slack feishu ntfy'
complete -c oc-fmt -l view -x -a 'all turns alerts'
complete -c oc-fmt -l detail -x -a 'brief normal full'
complete -c oc-fmt -l hide -x -a 'user system assistant thinking tool_call tool_result error compaction reset model_change silent main direct group cron hook node subagent heartbeat other'
complete -c oc-fmt -l mask -x
complete -c oc-fmt -l text
complete -c oc-fmt -l help
complete -c oc-fmt -l version
