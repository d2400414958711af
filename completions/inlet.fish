# Completes inlet and its links by asking `inlet completions fish --line`; see inlet-completions(1).

function __inlet_complete
    set -l program (commandline -opc)[1]
    set program (string replace -r 'inlet-[a-z-]*$' inlet -- $program | string replace -r '^~' -- $HOME)
    set -l line (commandline -pc | string collect)
    type -q $program; or return
    set -l lines ($program completions fish --line "$line" 2>/dev/null)
    set -q lines[1]; or set lines 'files '
    string join \n -- $lines[2..]
    if string match -q 'files *' -- $lines[1]
        set -l lead (string sub -s 7 -- $lines[1])
        set -l path (string sub -s (math (string length -- "$lead") + 1) -- (commandline -ct))
        # A command that has no completions gets fish's own for files.
        printf '%s\n' "$lead"(complete -C "__inlet_no_command $path")
    end
end

complete -e -c inlet -c 'inlet-*'
complete -c inlet -c 'inlet-*' -f -a '(__inlet_complete)'
