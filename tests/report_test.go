package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/report"
)

func TestReportHasALimit(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	b.fuzz(100, "program.sieve", "plain", "@@")
	b.write("large", strings.Repeat("\xfb\xef\xbe", 300_000)) // in base64 all plus signs, each of which HTML spells out
	b.write("out/default/plot_data", strings.Repeat("1, 0, 0, 1, 1, 1, 1%, 0, 0, 1, 5.00, 5, 5\n", 100_000))
	triage := &replay.Triage{}
	for i := range 500 {
		crash := &trace.Crash{Message: strings.Repeat("<", 6000)}
		triage.Groups = append(triage.Groups,
			&replay.Group{Crash: crash, Title: fmt.Sprint("cause ", i), Inputs: []string{b.path("large")}})
	}
	subject, err := record.Source{Folder: b.path("out")}.Load()
	b.check(err)
	session, err := replay.Resume(subject)
	b.check(err)
	defer session.Close()
	page, leftOut, err := report.New(b.path("out"), subject.Campaign, session, triage).HTML()
	b.check(err)
	shown, offered := strings.Count(string(page), "</span> cause "), strings.Count(string(page), "<a download")
	if len(page) > 17<<20 || shown < 100 || offered == 0 {
		t.Errorf("%d bytes show %d causes, and offer %d inputs", len(page), shown, offered)
	}
	want := []string{fmt.Sprintf("%d of 500 causes of crashes", 500-shown),
		fmt.Sprintf("the bytes of %d large inputs", shown-offered)}
	b.expect(strings.Join(leftOut, "; "), "^"+strings.Join(want, "; ")+"$")
	b.expect(string(page[:10000]), "<li>"+want[0])
}

func TestReportShowsWhatIsNotConfirmed(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	b.fuzz(100, "program.sieve", "plain", "@@")
	b.write("out/default/unconfirmed/id:000000,kind:crash,why:not-repeated,like:0", "doubtful")
	b.write("out/default/crashes/id:000000,sig:11", "mended")
	b.must(sieverw, "report", "out")
	b.expect(b.read("out/report.html"),
		`(?s)No confirmed crash.*did not repeat.*\|mended\|.*Unconfirmed crash \(not-repeated\).*Now: exit status 0.*\|doubtful\|`)

	b.write("out/status.json", "{")
	b.expect(b.must(sieverw, "report", "out"), "leaves out the campaign's counts.*status.json is damaged")
}
