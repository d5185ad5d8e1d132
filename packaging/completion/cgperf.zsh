# Completion for zsh, which quotes what it inserts.

_cgperf() {
	local current=${(Q)PREFIX} child lead offers kind result=1
	local -a found expl
	[[ -z $compstate[quote] ]] || current=$PREFIX
	_cgperf_expect "${(@Q)words[2,CURRENT-1]}"
	if [[ -n $child ]]; then
		shift $((child + 1)) words
		((CURRENT -= child + 1))
		_normal
		return
	fi
	compset -p $#lead
	found=(${${(f)offers}/$'\t'/:})
	_describe cgperf found && result=0
	case $kind in
	files) _files && result=0 ;;
	directories) _files -/ && result=0 ;;
	pids) _pids && result=0 ;;
	cgroups)
		found=(${(f)"$(_cgperf_cgroups "$current")"})
		_wanted cgroups expl cgroup compadd -S '' -a found && result=0
		;;
	esac
	return result
}

_cgperf "$@"
