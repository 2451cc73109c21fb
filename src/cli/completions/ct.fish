function __ct_words
    set -l current (commandline --current-token --cut-at-cursor)
    ct complete-word -- (commandline --current-process --tokenize --cut-at-cursor) "$current" 2>/dev/null
end
complete --command ct --no-files --keep-order --arguments '(__ct_words)'
