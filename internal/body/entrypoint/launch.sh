# The first process of a container that runs a script. Its arguments are the task's setting background, the script's
# file, and the interpreter if the script names one.
background=$1 script=$2
shift 2
if [ $# = 0 ]; then
	if command -v bash >/dev/null; then
		set -- bash -euo pipefail
	elif (set -o pipefail) 2>/dev/null; then
		set -- /bin/sh -euo pipefail
	else
		echo 'the image has no bash, and its sh has no pipefail; start the script with a #! line' >&2
		exit 126
	fi
fi

# A container's first process gets no default for a signal, so SIGTERM must be passed on.
stopped=
trap 'trap "" TERM; stopped=1; kill -TERM 0' TERM
"$@" "$script" &
pid=$!
while :; do
	wait $pid
	code=$?
	kill -0 $pid 2>/dev/null || break
done

# All that is left of this session ends with this process.
read_session() {
	read -r stat <"/proc/$1/stat" || return
	set -- ${stat##*) }
	session=$4
	[ "$1" != Z ]
}
has_work_left() {
	for process in /proc/[0-9]*; do
		case ${process#/proc/} in 1 | $$ | "$PPID") continue ;; esac
		if read_session "${process#/proc/}" 2>/dev/null && [ "$session" = "$own_session" ]; then return 0; fi
	done
	return 1
}
pause() { sleep 0.1 2>/dev/null || sleep 1; }
read_session $$
own_session=$session

# No shell can learn how such work ends. It gets a second, which lets a helper such as tee finish.
if [ -z "$stopped" ] && [ "$code$background" = 0wait ]; then
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		has_work_left || break
		pause
	done
	if [ -z "$stopped" ] && has_work_left; then
		echo 'the script has left work in the background, whose result a container cannot see; wait for it, or set background: kill' >&2
		exit 1
	fi
fi

# A script that was stopped has not done its work, whatever it says.
if [ "$stopped" ]; then
	while has_work_left; do pause; done
	if [ $code = 0 ]; then code=143; fi
fi
exit $code
