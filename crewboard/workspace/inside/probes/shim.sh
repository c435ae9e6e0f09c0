#!/bin/sh
# Stands first on the PATH under the names of several programs. It restores what a script has taken from the probes'
# environment, and then runs the program of the same name that comes next on the PATH.
name=${0##*/}
program=
saved=$IFS
IFS=:
set -f
for folder in $PATH; do
    if [ -f "$folder/$name" ] && [ -x "$folder/$name" ] && ! [ "$folder/$name" -ef "$0" ]; then
        program=$folder/$name
        break
    fi
done
IFS=$saved
if [ -z "$program" ]; then
    echo "sh: $name: not found" >&2
    exit 127
fi

# A runner takes this variable away, so its tests get the programs as they are.
[ -n "$CREW_PROBE" ] || exec "$program" "$@"

case $CREW_SKIP in *"|$name|"* | *"|$name $1|"*) exit 0 ;; esac
case :$PYTHONPATH: in
*":$CREW_PROBES:"*) ;;
*) export PYTHONPATH="$CREW_IMPORTS${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case $NODE_OPTIONS in
*"$CREW_NODE_OPTIONS"*) ;;
*) export NODE_OPTIONS="$CREW_NODE_OPTIONS $NODE_OPTIONS" ;;
esac

case "$name $* " in
cargo*" test "* | cargo*" t "* | go*" test "*)
    start='import sys; sys.path.insert(0, sys.argv.pop(1)); from crew_probe.wrapper import main; main()'
    exec "$CREW_PYTHON" -I -S -B -c "$start" "$CREW_PROBES" "$program" "$@"
    ;;
node*" --test-reporter"*)
    # Node wants a destination for each reporter or for none, so the probe takes the place of the project's own.
    is_value=
    for word; do
        shift
        case $is_value$word in
        --test-reporter | --test-reporter-destination) is_value=yes ;;
        --test-reporter=* | --test-reporter-destination=*) ;;
        *) [ -n "$is_value" ] && is_value= || set -- "$@" "$word" ;;
        esac
    done
    case $NODE_OPTIONS in
    *--test-reporter*) ;;
    *) set -- "--test-reporter=$CREW_PROBES/crew-node/node-test.cjs" "$@" ;;
    esac
    ;;
esac
exec "$program" "$@"
