# zsh -f complete.zsh FOLDER LINE: prints what the completions in FOLDER offer at the end of LINE.
# Completion runs only in the line editor, so this types at a second zsh on a pseudo-terminal.
zmodload zsh/zpty
export FOLDER=$1 OFFERS=$PWD/.offers TERM=xterm
: >$OFFERS
cat >.setup.zsh <<'END'
fpath=($FOLDER $fpath)
autoload -U compinit && compinit -u -d $PWD/.zcompdump
compadd() {
    local -a found
    if [[ ${@[1,(i)(-|--)]} != *-[ODA]\ * ]]; then
        builtin compadd -O found "$@"
        print -rl -- $found >>$OFFERS
    fi
    builtin compadd "$@"
}
finish() { exit }
zle -N finish
bindkey '^I' complete-word '^X' finish
print is-ready
END
zpty shell zsh -f -i
zpty -w shell 'source .setup.zsh'
zpty -r shell seen '*is-ready*'
zpty -w -n shell $2$'\t\C-x'
zpty -r shell >/dev/null
cat $OFFERS
