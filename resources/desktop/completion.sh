# shellcheck shell=bash
# Completion for bash. Commands, options and their choices are read from --help, so they cannot go stale.

_fusescope() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} help commands choices=
    help=$("$1" --help 2>/dev/null)
    commands=$(sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p' <<<"$help")
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi

    if [[ $word == -* ]]; then
        choices=$(sed -n 's/^ \{2,10\}\(-[a-z], *\)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$help")
    elif [[ $before == --device ]]; then
        choices='auto cuda preview cpu'
    elif [[ $before == --* ]]; then
        choices=$(awk -v option="$before" '$1 == option && $2 ~ /^[a-z|]+$/ { gsub(/\|/, " ", $2); print $2 }' <<<"$help")
    elif ((COMP_CWORD == 1)); then
        choices=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _fusescope fusescope
