"""The embedded server's process. It reads its parameters as a line of JSON, prints its address, and ends with stdin."""

import functools
import json
import os
import sys
import threading


def _end_with_stdin() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    given = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_stdin, daemon=True).start()
    # llama.cpp writes to stdout too, which nobody reads after the address.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    import xllamacpp

    parameters = xllamacpp.CommonParams()
    for name, value in given.items():
        *parents, last = name.split(".")
        if name == "speculative.types":
            value = [xllamacpp.common_speculative_type[kind] for kind in value]
        setattr(functools.reduce(getattr, parents, parameters), last, value)
    server = xllamacpp.Server(parameters)
    print(server.listening_address, file=answer, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # An orderly exit would wait for the thread that holds stdin.
