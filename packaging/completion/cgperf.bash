# shellcheck shell=bash
# Completion for bash. Nothing goes through `compgen -W`, which would expand it.

# Fills the caller's `typed` with the words up to the cursor, joined where bash split them at = or :.
_cgperf_split() {
	local line=${COMP_LINE:0:COMP_POINT} word blank
	for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
		blank=${line%%[![:space:]]*}
		line=${line#"$blank"}
		if [[ -n $blank || ${#typed[@]} == 0 ]]; then typed+=(''); fi
		typed[-1]+=${line:0:${#word}}
		line=${line:${#word}}
	done
}

# Offers $1 if it continues the current word. Readline leaves a "$" bare in a name that is no file,
# so the quoting is done here, and a name that it could not keep inert is passed over.
_cgperf_offer() {
	local word=$lead$1
	[[ $1 == "$current"* && $1 != *[![:print:]]* ]] || return 0
	case $quote in
	\') [[ $word != *\'* ]] || return 0 ;;
	\") [[ $word != *[\"\$\`\\\!]* ]] || return 0 ;;
	*) printf -v word %q "$1" && word=$lead$word ;;
	esac
	word=$quote$word
	[[ $word == "$kept"* ]] || return 0
	COMPREPLY+=("${word#"$kept"}")
	[[ $1 != */ ]] || compopt -o nospace
}

_cgperf_offer_kind() {
	local line
	case $kind in
	files) compopt -o default ;;
	directories) compopt -o dirnames ;;
	pids) for line in /proc/[0-9]*; do _cgperf_offer "${line#/proc/}"; done ;;
	cgroups)
		while IFS= LC_ALL=C read -r line; do
			_cgperf_offer "$line"
		done < <(_cgperf_cgroups "$current")
		;;
	esac
}

_cgperf_child() {
	local place=0
	while [[ ${COMP_WORDS[place++]} != -- ]]; do :; done
	if declare -F _command_offset >/dev/null; then
		_command_offset "$place"
	elif ((place == COMP_CWORD)); then
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "$current")
	else
		compopt -o default
	fi
}

_cgperf() {
	local typed=() current quote='' kept child='' lead='' offers='' kind='' line
	COMPREPLY=()
	_cgperf_split
	current=${typed[-1]}
	# Readline replaces only $2, the end of the word.
	kept=${current%"$2"}
	if [[ $current == [\'\"]* ]]; then
		quote=${current:0:1} current=${current:1}
	else
		# shellcheck disable=SC2162 # It is there to take the backslashes away.
		IFS= read current <<<"$current"
	fi
	_cgperf_expect "${typed[@]:1:${#typed[@]}-2}"
	if [[ -n $child ]]; then
		_cgperf_child
		return
	fi
	while IFS=$'\t' read -r line _; do
		[[ -z $line ]] || _cgperf_offer "$line"
	done <<<"$offers"
	_cgperf_offer_kind
}

complete -F _cgperf cgperf
