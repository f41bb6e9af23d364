package channel

import (
	"slices"
	"strings"
	"testing"
	"unicode"
)

func planOf(texts ...string) (string, error) {
	calls, err := ParseCalls(texts)
	for i := range calls {
		calls[i].Place = escaped(calls[i].Function)
	}
	return Plan(calls), err
}

func TestCallsAsTheyAreTyped(t *testing.T) {
	for want, texts := range map[string][]string{
		"f data size":                        {" f ( data ,size ) ;\r\n"},
		"f text 0x10 0xffffffffffffffff 0x0": {"f(text, 0x10, -1, NULL)"},
		"f path =a%20b%3B%00%FF =%C3%A9 out": {`f(path, "a b;\0\xff", 'é', out)`},
		"=new;f #0 data":                     {"p = new()", "f(p, data)"},
		"=open data;?read #0;free 0x1 #0":    {"p=open(data)", "read(p)", "free(1, p)"},
	} {
		if got, err := planOf(texts...); got != want || err != nil {
			t.Errorf("%q gives %q, %v", texts, got, err)
		}
	}
}

func TestAMistakeInACallIsPointedAt(t *testing.T) {
	// A bar stands where the pointer must be.
	for text, want := range map[string]string{
		"f(data, |length)": "takes data, size",
		"f(data |size)":    "needs a comma",
		"f(data|":          "lacks its closing bracket",
		"f|":               "has no arguments",
		"|(data)":          "has no function",
		"|size = f(data)":  "which is taken",
		"f(data); |g()":    "a --call of its own",
		`f(data, |"ab)`:    "never closed",
		`f("é|\q", data)`:  "unknown escape",
	} {
		before, after, _ := strings.Cut(text, "|")
		_, err := ParseCalls([]string{before + after})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		} else if pointer := "\n  " + strings.Repeat(" ", len([]rune(before))) + "^"; !strings.HasSuffix(err.Error(), pointer) {
			t.Errorf("%s: the pointer is astray:\n%v", text, err)
		}
	}
}

func TestLimitsOfCalls(t *testing.T) {
	for want, texts := range map[string][]string{
		"no --call takes the input": {"p = f(1)", "g(p, out)"},
		"more than 12 arguments":    {"f(data" + strings.Repeat(", 0", MaxArguments) + ")"},
		"limit of 32":               slices.Repeat([]string{"f(data)"}, MaxCalls+1),
		"limit of 2048":             {"f(data)" + strings.Repeat(" ", MaxCallText)},
	} {
		if _, err := ParseCalls(texts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func FuzzParseCalls(f *testing.F) {
	f.Add(`p = lib.so:f(data, -3, "a\x00 ;")`, "g(p, size, out);")
	f.Add("f(\x1b[2J", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		plan, err := planOf(first, second)
		isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if err != nil && strings.ContainsFunc(err.Error(), isControl) || err == nil && strings.Count(plan, ";") != 1 {
			t.Errorf("got %q, %q", plan, err)
		}
	})
}
