package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
)

// ways is a folder with the program in ways.c, its library, and plug-ins for that.
type ways struct{ *bench }

func buildWays(t *testing.T) ways {
	b := newBench(t)
	b.sh(`build() { gcc -O1 -w $DATA/programs/ways.c "$@"; }
		mkdir seeds plugins; printf Pa__ > seeds/a; touch ways.conf
		build -shared -fPIC -DPLUGIN -o plugins/plain.so; build -shared -fPIC -DPLUGIN -DLAZY -o plugins/lazy.so
		build -shared -fPIC -DHOST -Wl,-rpath,$PWD/plugins -o libhost.so
		build -o ways -L. -Wl,--no-as-needed,-rpath,$PWD -lhost; build -O2 -o helper
		sieverw rewrite ways; sieverw rewrite helper`)
	return ways{b}
}

// each runs a subtest for each line of a table, whose first column is its name.
func (w ways) each(t *testing.T, name, table string, test func(w ways, columns []string)) {
	for line := range strings.Lines(strings.TrimSpace(table)) {
		columns := strings.Split(line, " | ")
		for i := range columns {
			columns[i] = strings.TrimSpace(columns[i])
		}
		t.Run(name+"/"+columns[0], func(t *testing.T) {
			t.Parallel()
			test(ways{&bench{TB: t, dir: w.dir}}, columns[1:])
		})
	}
}

// campaign runs one with the rest of its command line, and returns its status, or nil, and what it said.
func (w ways) campaign(runs int, rest string) (*fuzzer.Status, string) {
	o := w.run("bash", "-c", fmt.Sprintf("sieverw fuzz -i seeds -o %s --seed 1 --runs %d --json %s", w.TempDir(), runs, rest))
	if o.stdout == "" {
		return nil, o.stderr
	}
	status := &fuzzer.Status{}
	w.decode(o.stdout, status)
	return status, o.stderr
}

// expectCrash wants the goal reached and the crash behind it confirmed, in the executor that is named.
func (w ways) expectCrash(columns []string) {
	executor, rest := columns[0], columns[1]
	s, said := w.campaign(20000, "--stop-on crash "+rest)
	if s == nil {
		w.Error(said)
		return
	}
	if !s.Reached || s.Crashes != 1 || s.Hangs != 0 || s.Disagreements != 0 || strings.Contains(said, "warning") {
		w.Errorf("%d disagreements, and it said:\n%s", s.Disagreements, said)
	}
	const confirming = 20 // runs that are forked in any campaign
	if executor == "snapshot" && (s.Executor != executor || s.ForkRuns > confirming) {
		w.Errorf("the executor is %s, with %d runs forked: %s", s.Executor, s.ForkRuns, s.ExecutorReason)
	}
}

func (w ways) expectWords(columns []string) {
	_, said := w.campaign(600, columns[0])
	w.expect(said, columns[1])
}

func TestWaysOfPrograms(t *testing.T) {
	t.Parallel()
	w := buildWays(t)
	w.write("wrapper", "#!/bin/sh\nexport WAYS=1\nexec \"$(dirname \"$0\")/ways.sieve\" variable \"$@\"\n")
	w.write("redirects", "#!/bin/sh\n./ways.sieve plain < \"$1\"\necho done\n")
	w.write("filters", "#!/bin/sh\ntr a b < \"$1\" | (sleep 0.05; exec ./ways.sieve plain)\n")
	w.write("original", "#!/bin/sh\nWAYS=1 exec ./ways variable \"$1\"\n")
	w.sh(`chmod +x wrapper redirects filters original
		sieverw rewrite ways -o plugged --lib plugins/plain.so; sieverw rewrite ways -o lazy --lib auto --lib plugins/lazy.so
		gcc -O1 -w $DATA/programs/ways.c -o unbound -Wl,--no-as-needed,--allow-shlib-undefined $PWD/plugins/lazy.so
		sieverw rewrite unbound`)

	w.each(t, "runs", `
		user after the input    | snapshot | -t string:GOAL -- ./ways.sieve user @@
		user before the input   | snapshot | -t string:GOAL -- ./ways.sieve user-first @@
		chroot                  | snapshot | -t string:GOAL -- ./ways.sieve jail @@
		daemon after the input  | snapshot | -t string:GOAL -- ./ways.sieve daemon @@
		daemon before the input | snapshot | -t string:GOAL -- ./ways.sieve daemon-first @@
		two forks after         | snapshot | -t string:GOAL -- ./ways.sieve detach @@
		two forks before        | snapshot | -t string:GOAL -- ./ways.sieve detach-first @@
		reserves at its start   | snapshot | -t string:GOAL -- ./ways.sieve reserve-first @@
		reserves and opens up   | snapshot | -t string:GOAL -- ./ways.sieve open-up-first @@
		reserves in a run       | snapshot | -t string:GOAL -- ./ways.sieve reserve @@
		lazy binding            | snapshot | -t string:GOAL -- ./unbound.sieve plain @@
		response file           | snapshot | -t string:GOAL -- ./ways.sieve response @@@
		settings at home        | snapshot | -t string:GOAL --env HOME=$PWD -- ./ways.sieve home @@
		plug-in by path         | snapshot | -t plain.so:parse -- ./plugged plugin @@ $PWD/plugins/plain.so
		plug-in by run path     | snapshot | -t plain.so:parse -- ./plugged plugin @@ plain.so
		plug-in bound lazily    | snapshot | -t lazy.so:parse -- ./lazy plugin @@ lazy.so
		executes itself first   | snapshot | -t string:GOAL -- ./ways.sieve again-first @@
		executes itself twice   | snapshot | -t string:GOAL -- ./ways.sieve by-name-first @@
		executes itself later   | any      | -t string:GOAL --tripwires off -- ./ways.sieve again @@
		guest in its place      | snapshot | -t helper:parse -- ./ways.sieve exec-first @@ $PWD/helper.sieve
		original of a guest     | snapshot | -t helper:parse -- ./ways.sieve exec-first @@ $PWD/helper
		guest after the input   | any      | -t helper:parse -- ./ways.sieve exec @@ $PWD/helper.sieve
		guest as a child        | any      | -t helper:parse -- ./ways.sieve spawn @@ $PWD/helper.sieve
		guest through a shell   | any      | -t helper:parse -- ./ways.sieve shell @@ $PWD/helper.sieve
		env, nice and timeout   | snapshot | -t string:GOAL -- env WAYS=1 nice timeout 9 ./ways.sieve variable @@
		wrapper script          | snapshot | -t string:GOAL -- ./wrapper @@
		wrapper that redirects  | snapshot | -t string:GOAL -- ./redirects @@`, ways.expectCrash)

	w.each(t, "says", `
		script of the original  | -- ./original @@                          | read by /.*/ways, .* --env WAYS=1 -- ./ways.sieve variable @@
		script with no copy     | -- sh -c 'exec cksum "$0"' @@             | sieverw rewrite /.*/cksum .* -- ./cksum.sieve @@
		script that filters     | -- ./filters @@                           | starts /.*/ways.sieve, .* the input is read before
		program not rewritten   | -- ./ways plain @@                        | ways was not rewritten
		plug-in not rewritten   | -- ./ways.sieve plugin @@ plain.so        | plug-ins that were not rewritten.* --lib /.*/plugins/plain.so
		host not rewritten      | -- ./plugged plugin @@ plain.so           | plain.so is loaded by libhost.so.* --lib /.*/libhost.so
		time in a library       | --timeout 40ms -- ./ways.sieve work @@    | % of the program's time goes to libhost.so
		settings in this folder | -- ./ways.sieve settings @@               | looks for ways.conf .* --cwd \.
		call behind a fallback  | -- ./ways.sieve rare-call @@              | fork server.* unshare .* its own sandbox off
		driver of another       | -- ./ways.sieve spawn-first @@ $PWD/helper | read by /.*/helper; .* -- ./helper.sieve plain @@
		another program         | -- ./ways.sieve exec @@ /bin/true         | executes /bin/true, which runs unseen`, ways.expectWords)
}
