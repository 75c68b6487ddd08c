#!/bin/bash
# http.sh SERVER: drives the example server on the loopback interface with curl, wrk and raw text.
set -u
program=$1 passed=0 failed=0 server=
work=$(mktemp -d)
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT

# expect WHAT EXPECTED ACTUAL
expect() {
    if [ "$2" = "$3" ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        printf 'FAIL %s: got "%s", expected "%s"\n' "$1" "$3" "$2"
    fi
}

# start IDLE_SECONDS
start() {
    rm -f "$work/out"
    mkfifo "$work/out"
    timeout -s KILL 60 "$program" 0 127.0.0.1 "$1" >"$work/out" &
    server=$!
    exec 4<"$work/out"
    read -r _ _ _ _ port _ <&4 || exit 1
    url=http://127.0.0.1:$port
}

# stop SIGNAL
stop() {
    kill -s "$1" "$server"
    wait "$server"
    expect "a clean stop on SIG$1" '0 stopped' "$? $(cat <&4)"
    server=
}

fetch() {
    curl -q -sS --noproxy '*' --max-time 20 "$@"
}

# statuses TEXT: sends it, and prints the status of each response until the server closes.
statuses() {
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    printf '%b' "$1" >&3
    timeout 20 cat <&3 >"$work/reply" || printf 'still open '
    exec 3>&-
    sed -n 's|^HTTP/1.1 \([0-9]*\).*|\1|p' "$work/reply" | xargs
}

# flood TEXT: sends it, and then empty lines for up to 20 s. Prints who ended the connection.
flood() {
    exec 5<>"/dev/tcp/127.0.0.1/$port"
    printf '%b' "$1" >&5
    timeout 20 yes '' >&5 2>/dev/null
    [ $? = 124 ] && echo client || echo server
}

get='GET / HTTP/1.1\r\nHost: a\r\n'
code=(-o /dev/null -w '%{http_code}')

start 30
expect GET 'Hello from Weft' "$(fetch "$url")"
expect HEAD 200 "$(fetch -I "${code[@]}" "$url")"
expect 'another path' 404 "$(fetch "${code[@]}" "$url/other")"
expect 'one connection for two requests' 10 "$(fetch -o /dev/null -o /dev/null -w '%{num_connects}' "$url" "$url")"
expect 'a large body' 405 "$(head -c 2000000 /dev/zero | fetch --data-binary @- -H Expect: "${code[@]}" "$url")"
expect 'a large head' 431 "$(fetch -H "X: $(printf '%09000d' 0)" "${code[@]}" "$url")"
expect pipelining '200 200 200' "$(statuses "$get\r\n${get}Content-Length: 3\r\n\r\nabc${get}Connection: close\r\n\r\n")"
expect HTTP/1.0 200 "$(statuses '\r\nGET /?a HTTP/1.0\n\n')"
expect nonsense 400 "$(statuses 'nonsense\r\n\r\n')"
expect 'a null byte' 400 "$(statuses "${get}X: \0\r\n\r\n")"
expect 'no host' 400 "$(statuses 'GET / HTTP/1.1\r\n\r\n')"
expect 'a negative length' 400 "$(statuses "${get}Content-Length: -1\r\n\r\n")"
expect 'a chunked body' 501 "$(statuses "${get}Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n")"

connections=10000
if ! ulimit -Sn $((connections + 100)) 2>/dev/null; then
    ulimit -Sn "$(ulimit -Hn)"
    connections=$(($(ulimit -Hn) - 100))
    echo "the limit on descriptors allows only $connections connections"
fi
wrk -t 2 -c "$connections" -d 4 --timeout 30 "$url" >"$work/wrk" 2>&1
expect "wrk with $connections connections" '0 1' "$? $(grep -c '^ *[1-9][0-9]* requests in' "$work/wrk")"
expect "wrk's errors" '' "$(grep -E 'Socket errors|Non-2xx' "$work/wrk")"
exec 3<>"/dev/tcp/127.0.0.1/$port" # an idle connection does not hold up the stop
flood '' >"$work/flood" &              # nor does one that is never idle
expect 'GET afterwards' 200 "$(fetch "${code[@]}" "$url")"
stop INT
wait $!
expect 'a stop during empty lines' server "$(cat "$work/flood")"

start 1
expect 'the idle timeout' 200 "$(statuses "$get\r\nGET / HT")"
flood "${get}Content-Length: 999999999999999\r\n\r\n" >"$work/flood" &
expect 'the idle timeout during empty lines' server "$(flood '')"
wait $!
expect 'the idle timeout during an endless body' server "$(cat "$work/flood")"
stop TERM

echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
