package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/tool/patch"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// patching builds old and new, with their symbols, so that changes have names.
func patching(t *testing.T, flags string) *bench {
	t.Parallel()
	b := newBench(t)
	b.sh(`gcc -O1 -w %[1]s -DNEW=0 $DATA/programs/patched.c -o old; gcc -O1 -w %[1]s -DNEW=1 $DATA/programs/patched.c -o new
		mkdir seeds; printf zz > seeds/a`, flags)
	return b
}

func (b *bench) patch(runs int, words ...string) *patch.Result {
	b.Helper()
	r := &patch.Result{}
	command := []string{"sieverw", "patch", "-i", "seeds", "-o", "out", "--seed", "1", "--json", "--runs", fmt.Sprint(runs)}
	b.decode(b.must(append(command, words...)...), r)
	return r
}

// expectCauses takes each difference's kind and the name of its change, in order.
func (b *bench) expectCauses(r *patch.Result, want ...string) {
	b.Helper()
	var got []string
	for _, d := range r.Differences {
		name := "nothing"
		if d.Change != nil {
			name = r.Changes[*d.Change].Name
		}
		got = append(got, strings.TrimSpace(fmt.Sprint(d.Kind, " ", name)))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		b.Fatalf("got %q, not %q", got, want)
	}
}

func TestEachVerdictOfAPatch(t *testing.T) {
	b := patching(t, "")
	r := b.patch(60_000, "old", "new", "--", "mlawrs", "@@")
	b.expectCauses(r, "fixed mended", "new added", "still left", "status refuse", "output answer", "output save")
	if b.read(r.Differences[0].Input) != "m1" || r.VariantRuns == 0 || r.Compared < 1000 {
		t.Errorf("got %+v, and the input %q", r, b.read(r.Differences[0].Input))
	}
	never := r.Changes[slices.IndexFunc(r.Changes, func(c *patch.Change) bool { return c.Name == "never" })]
	if never.Reached || never.Blocked == nil || never.Blocked.ByInput {
		t.Errorf("got %+v", never)
	}
	again := b.patch(1000, "old", "new", "--", "mlawrs", "@@")
	if len(again.Differences) != len(r.Differences) || again.Compared <= r.Compared {
		t.Errorf("it goes on as %+v", again)
	}
	b.expect(b.run("sieverw", "patch", "new", "old", "-o", "out").stderr, "two other builds")
	b.expect(b.must("sieverw", "triage", "out"), `(?s)1\. fixed: at the change new:mended.*no variant.*the file saved`)
	b.must("sieverw", "report", "out", "--bundle", "vendor.zip")
	b.expect(b.read("out/report.html"), `(?s)new:answer: a changed bound.*<mark>\w+ +cmp [^<]*0xc8.*<i>printf.*<mark>\w+ +cmp [^<]*0xc9`)
	b.expect(b.repeatBundle("old new"), `(?s)1\. fixed.*old build ends with status 134\s+the new build ends with status 0.*2\. new.*status 136`)
}

// repeatBundle runs the script of vendor.zip on copies of some files, once the campaign is gone.
func (b *bench) repeatBundle(files string) string {
	b.Helper()
	need(b, "unzip")
	return b.sh(`mkdir 'a vendor'; cp -r %s 'a vendor'; rm -r out; cd 'a vendor'; unzip -q ../vendor.zip -d ../unpacked
		if grep -r %q ../unpacked; then exit 1; fi; ../unpacked/repeat.sh 2>&1`, files, b.dir)
}

func TestAFixThatDoesNotHold(t *testing.T) {
	b := patching(t, "")
	r := b.patch(30_000, "old", "new", "--", "d", "@@")
	b.expectCauses(r, "still divide")
	if d := r.Differences[0]; b.read(d.Input) != "d\xc7" || b.read(d.Mended) != "d" {
		t.Errorf("got %+v", d)
	}
}

func TestAPatchThatHangs(t *testing.T) {
	b := patching(t, "")
	b.write("seeds/b", "h4")
	b.expectCauses(b.patch(10, "old", "new", "--timeout", "100ms", "--", "h", "@@"), "hang loop")
}

func TestNoiseIsNoDifferenceAndHidesNone(t *testing.T) {
	b := patching(t, "")
	b.expectCauses(b.patch(30_000, "old", "new", "--", "cgw", "@@"), "output greet", "output answer")
}

func TestAPatchOfCalls(t *testing.T) {
	b := patching(t, "-shared -fPIC")
	b.expectCauses(b.patch(30_000, "old", "new", "--call", "r = parse(data, size)"), "output parse")
	b.must("sieverw", "report", "out", "--bundle", "vendor.zip")
	b.expect(b.repeatBundle("old new"), `(?s)call 1 gives 1\n.*call 1 gives 0\n`)
}

func TestACallByAddressFindsItsPartner(t *testing.T) {
	b := patching(t, "")
	call := fmt.Sprintf("r = %s(data, size)", b.symbols("new")["parse"])
	b.sh("strip old new")
	b.expectCauses(b.patch(30_000, "old", "new", "--call", call, "--", "x", "@@"), "output")
}

func TestAPatchOfAServer(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.sh(`sed 's/else abort()/else puts("")/' $DATA/programs/server.c > sound.c; gcc -O1 -w -pthread sound.c -o old; mkdir seeds; printf HELLO > seeds/a
		sed 's/"ok"/state ? "in" : "ok"/' sound.c | gcc -O1 -w -pthread -x c - -o new`)
	r := b.patch(500, "old", "new", "--socket", "tcp:80", "--", "poll", "tcp", "80")
	b.expectCauses(r, "output talk")
	if m := r.Differences[0].Mismatch; m.Place != "the replies" || m.Old != "ok" || m.New != "in" {
		t.Errorf("got %+v", m)
	}
}

// packaging makes two packages with the same program, whose library has a heap error that is mended, and one that is not.
func packaging(t *testing.T) *bench {
	need(t, "dpkg-deb")
	b := patching(t, "-shared -fPIC -Dmain=run -Wl,-soname,libv.so.1")
	b.sh(`for side in old new; do
		mkdir -p $side.tree/{DEBIAN,usr/bin,usr/lib}; cp $side $side.tree/usr/lib/libv.so.1.0; ln -s /usr/lib/libv.so.1.0 $side.tree/usr/lib/libv.so.1
		echo 'int main(int count, char **words) { return run(count, words); }' | gcc -w -x c - -x none ./old -o $side.tree/usr/bin/tool
		printf 'Package: v\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: v\n' > $side.tree/DEBIAN/control
		printf '#!/bin/sh\ntouch %s/ran\n' > $side.tree/DEBIAN/preinst; chmod -R 755 $side.tree/DEBIAN
		dpkg-deb -b $side.tree $side.deb
	done`, b.dir)
	return b
}

func TestAHeapErrorInThePackageOfALibrary(t *testing.T) {
	need(t, "valgrind", "gdb")
	b := packaging(t)
	r := b.patch(40_000, "old.deb", "new.deb", "--program", "usr/bin/tool", "--heap-checks", "--", "iu", "@@")
	b.expectCauses(r, "fixed store", "still nothing")
	if library := r.Modules[1]; library.Name != "libv.so.1" || library.Old.BuildID == "" || library.Old == library.New {
		t.Errorf("got %+v", r.Modules)
	}
	b.expect(b.sh("sieverw replay %q -c out/old --gdb < /dev/null 2>&1; test ! -e ran", r.Differences[0].Input),
		`#0  libv.so.1\+\w+ store\n#1  libv.so.1\+\w+ run\n#2  tool\+`)
	b.must("sieverw", "report", "out/old", "-o", "old.html")
	b.expect(b.read("old.html"), "libv.so.1: SHA-256 "+r.Modules[1].Old.SHA256)
	b.must("sieverw", "report", "out", "--bundle", "vendor.zip")
	b.expect(b.repeatBundle("old.tree new.tree"), `(?s)Invalid write of size 1.*old build ends with status 99\s+the new build ends with status 0`)
}

func TestBadBuildsGetALine(t *testing.T) {
	need(t, "jq")
	b := packaging(t)
	b.sh("head -c 900 new.deb > cut.deb; echo text > text.deb; mkdir empty taken; touch taken/notes")
	for command, want := range map[string]string{
		"old old":                                "identical",
		"/usr/bin/jq /bin/ls":                    "are unrelated",
		"old missing":                            "cannot read missing",
		"old seeds/a":                            "seeds/a",
		"old new":                                "is a library, so name the calls",
		"old.deb new.deb":                        "name the program inside old.deb with --program; it has usr/bin/tool",
		"old.deb new.deb --program usr/bin/jq":   "has no program usr/bin/jq",
		"old.deb new.deb --program /usr/bin/jq":  "has no program /usr/bin/jq",
		"old.tree empty --program usr/bin/tool":  "empty holds no program",
		"old.deb cut.deb --program usr/bin/tool": "cut.deb is a damaged package",
		"text.deb new.deb":                       "text.deb is a damaged package",
		"old new -o taken":                       "holds something else",
		"old":                                    "patch takes OLD NEW",
	} {
		o := b.run("sh", "-c", "rm -rf out; sieverw patch -o out --runs 1 "+command)
		b.expect(o.stdout+o.stderr, want)
		if (o.code == 0) != (want == "identical") {
			t.Errorf("%s exits with %d", command, o.code)
		}
	}
}

func TestTriageGivesBothBuildsTheSameChecks(t *testing.T) {
	b := patching(t, "")
	b.sh(`printf 'i\010' > seeds/a; printf uv > seeds/b; sieverw rewrite new -o plain.sieve
		for side in old new; do sieverw rewrite $side --heap-checks; done`)
	for _, c := range [][3]string{{"new", "old", "--old"}, {"plain", "old.sieve", "--old"}, {"old", "new", "--new"}} {
		b.sh("rm -rf out")
		b.fuzz(10, "-i", "seeds", "-t", "diff:"+c[1], "-t", "store", "--", "./"+c[0]+".sieve", "iu", "@@")
		var triage replay.Triage
		b.decode(b.must("sieverw", "triage", "out", c[2], c[1], "--json"), &triage)
		var verdicts []string
		for _, g := range triage.Groups {
			verdicts = append(verdicts, g.Verdict)
		}
		slices.Sort(verdicts)
		if !slices.Equal(verdicts, []string{replay.Fixed, replay.StillThere}) {
			t.Errorf("%q gives %q", c, verdicts)
		}
	}
	b.expect(b.run("sieverw", "triage", "out").stderr, "if it is the later one, give --new")
}

func TestTheBundleOfACampaign(t *testing.T) {
	b := patching(t, "")
	b.sh("sieverw rewrite old; printf 'm1 and more' > seeds/a; echo x > mode")
	b.fuzz(10, "-i", "seeds", "--", "./old.sieve", "mode", "@@")
	b.expect(b.must("sieverw", "report", "out", "--bundle", "vendor.zip"), "has a copy of .*/mode")
	b.expect(b.run("sieverw", "report", "out", "--bundle", "seeds/a").stderr, "--bundle")
	b.expect(b.repeatBundle("old"), "the original build ends with status 134")
	b.expect(b.read("unpacked/inputs/1")+b.read("unpacked/sieverw-findings.json"), `(?s)^m1\{.*"sieverw": .*"build_id": "\w+"`)
}
